import { createHash } from 'node:crypto';
import type { FileDiff, Hunk } from '../workspace/diff.ts';

const CHANGE_PREFIX = 'change:';

export function shortHash(...values: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(values)).digest('base64url').slice(0, 10);
}

/** Line numbers are left out, so a rebase that only moves a hunk keeps its id. */
function hunkId({ path, oldPath }: FileDiff, { lines }: Hunk): string {
  return shortHash(
    path,
    oldPath,
    lines.map(({ type, text }) => type + text),
  );
}

/** Starts the id of each patch to a file, and of nothing else. */
function filePrefix({ path }: FileDiff): string {
  return `${shortHash(path).slice(0, 4)}.`;
}

function patchId(file: FileDiff): string {
  const hunks = file.hunks.map((hunk) => hunkId(file, hunk));
  return filePrefix(file) + shortHash(file.path, file.oldPath, hunks);
}

export function changeId(files: FileDiff[]): string {
  return CHANGE_PREFIX + shortHash(files.map(patchId));
}

export function patchesAmong(covered: string[]): string[] {
  return covered.filter((id) => !id.startsWith(CHANGE_PREFIX));
}

/** A reviewed file has left the change. The files that remain may have relied on it. */
export function hasShrunk(files: FileDiff[], covered: string[]): boolean {
  const remaining = new Set(files.map(filePrefix));
  return covered.some((id) => id.includes('.') && !remaining.has(id.slice(0, id.indexOf('.') + 1)));
}

/** Whole patches come before their hunks, since a memory that is too large loses its last ids. */
export function patchIds(files: FileDiff[]): string[] {
  return [...files.map(patchId), ...files.flatMap((file) => file.hunks.map((hunk) => hunkId(file, hunk)))];
}

/** The part of a file's patch that has not been reviewed; undefined when all of it has. */
export function unreviewed(file: FileDiff, covered: ReadonlySet<string>): FileDiff | undefined {
  if (covered.size === 0) return file;
  if (covered.has(patchId(file))) return undefined;
  const hunks = file.hunks.filter((hunk) => !covered.has(hunkId(file, hunk)));
  // With no new hunk, one was taken out, and those that remain may have relied on it.
  return hunks.length > 0 ? { ...file, hunks } : file;
}
