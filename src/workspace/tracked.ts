import type { LocalGit } from './git.ts';

/** Paths of a commit. Each character is one byte, because a name need not be UTF-8. */
export interface Tracked {
  /** Links and submodules too. */
  files: Set<string>;
  folders: Set<string>;
  submodules: Set<string>;
}

const REMEMBERED_COMMITS = 4;

export type TrackedPaths = (mirror: string, commit: string | undefined) => Promise<Tracked>;

/** Most runs are on a default branch that has not moved, so the last few commits are remembered. */
export function trackedPaths(git: LocalGit): TrackedPaths {
  const recent = new Map<string, Tracked>();
  return async (mirror, commit) => {
    if (!commit) return nothing();
    const tracked = recent.get(commit) ?? (await listPaths(git, mirror, commit));
    recent.delete(commit);
    recent.set(commit, tracked);
    for (const old of [...recent.keys()].slice(0, -REMEMBERED_COMMITS)) recent.delete(old);
    return tracked;
  };
}

function nothing(): Tracked {
  return { files: new Set(), folders: new Set(), submodules: new Set() };
}

async function listPaths(git: LocalGit, mirror: string, commit: string): Promise<Tracked> {
  const tracked = nothing();
  for (const entry of splitPaths(await git.run(['ls-tree', '-r', '-z', commit], { env: { GIT_DIR: mirror } }))) {
    const file = entry.slice(entry.indexOf('\t') + 1);
    tracked.files.add(file);
    if (entry.startsWith('160000')) tracked.submodules.add(file);
    for (let end = file.lastIndexOf('/'); end > 0; end = file.lastIndexOf('/', end - 1)) {
      const folder = file.slice(0, end);
      if (tracked.folders.has(folder)) break;
      tracked.folders.add(folder);
    }
  }
  return tracked;
}

export function onDisk(root: string, path: string): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, 'latin1')]);
}

export function readablePath(path: string): string {
  return Buffer.from(path, 'latin1').toString();
}

/** What git prints under `-z`. */
export function splitPaths(output: Buffer): string[] {
  return output.toString('latin1').split('\0').slice(0, -1);
}

/** What git reads under `-z`. */
export function joinPaths(paths: string[]): Buffer {
  return Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
}
