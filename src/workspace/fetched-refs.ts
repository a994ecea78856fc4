import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAtomically } from './atomic.ts';
import { ignoreMissing, namesIn } from './folder.ts';
import type { LocalGit } from './git.ts';

// A mirror keeps each ref that it has fetched in a file of its own, whose time says when a run last asked for it.
// Everything here needs the mirror's lock.

const FOLDER = 'refs/fetched';

/** In a mirror, a file that each use writes. Git writes it too, and only what git has just written is read. */
export const LAST_USE = 'FETCH_HEAD';

/** Packed refs would lose their times. */
export const GC = ['-c', 'gc.packRefs=false', 'gc', '--quiet'];

/** Flat names cannot clash, as `a` and `a/b` would, or `Fix` and `fix` on some file systems. */
export function localRef(ref: string): string {
  return `${FOLDER}/${createHash('sha256').update(ref).digest('hex').slice(0, 32)}`;
}

/** Marks a ref as in use, and gives the commit that the mirror has for it. */
export async function useRef(gitDir: string, ref: string): Promise<string | undefined> {
  const [file, now] = [join(gitDir, localRef(ref)), new Date()];
  const [text] = await Promise.all([
    readFile(file, 'utf8').catch(ignoreMissing),
    utimes(file, now, now).catch(ignoreMissing),
    writeFile(join(gitDir, LAST_USE), ''),
  ]);
  return text?.trim();
}

/**
 * Drops the refs that were last used before this time, and the commits that only they led to. That repacks the whole
 * mirror, so it waits until some ref has been unused for twice as long.
 */
export async function dropUnusedRefs(git: LocalGit, gitDir: string, before: number): Promise<void> {
  await unpackRefs(gitDir);
  const refs = await Promise.all(
    (await namesIn(join(gitDir, FOLDER))).map(async (name) => ({
      name,
      usedAt: (await stat(join(gitDir, FOLDER, name))).mtimeMs,
    })),
  );
  const overdue = before - (Date.now() - before);
  if (!refs.some(({ usedAt }) => usedAt < overdue)) return;
  for (const { name } of refs.filter(({ usedAt }) => usedAt < before)) {
    await rm(join(gitDir, 'logs', FOLDER, name), { force: true });
    await rm(join(gitDir, FOLDER, name));
  }
  await git.run([...GC, `--prune=${new Date(before).toISOString()}`], { env: { GIT_DIR: gitDir } });
}

/** Any other `git gc` packs them. They count as used now, and a ref that has moved since keeps its own file. */
async function unpackRefs(gitDir: string): Promise<void> {
  const packed = join(gitDir, 'packed-refs');
  const text = await readFile(packed, 'utf8').catch(ignoreMissing);
  if (text === undefined) return;
  await mkdir(join(gitDir, FOLDER), { recursive: true });
  for (const [, commit, ref = ''] of text.matchAll(new RegExp(`^(\\w+) (${FOLDER}/\\w+)$`, 'gm'))) {
    if (!existsSync(join(gitDir, ref))) await writeAtomically(join(gitDir, ref), `${commit}\n`);
  }
  await rm(packed);
}
