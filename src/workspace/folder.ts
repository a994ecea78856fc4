import type { Dirent } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { isGitName, locate } from './confine.ts';
import { byCodeUnit } from './order.ts';
import type { FileRead, FileSource, FolderEntry } from './types.ts';

/** The files of a folder on disk, under the same rules as a commit's. */
export function folderFiles(root: string): FileSource {
  async function readOne(path: string, maxBytes: number): Promise<FileRead> {
    const location = locate(root, path);
    if (location.outcome !== 'inside' || location.dangling) return { outcome: 'not-a-file' };
    const stats = await stat(location.real).catch(ignoreMissing);
    if (!stats) return { outcome: 'missing' };
    if (!stats.isFile()) return { outcome: 'not-a-file' };
    if (stats.size > maxBytes) return { outcome: 'too-large', bytes: stats.size };
    return { outcome: 'text', text: new TextDecoder().decode(await readFile(location.real)) };
  }

  return {
    async list(dir) {
      const location = locate(root, dir);
      if (location.outcome !== 'inside') return [];
      return (await entriesOf(location.real).catch(ignoreMissing)) ?? [];
    },
    read: (paths, maxBytes) => Promise.all(paths.map((path) => readOne(path, maxBytes))),
  };
}

/** A folder's children in order, without `.git`. */
export async function entriesOf(dir: string): Promise<FolderEntry[]> {
  return (await readdir(dir, { withFileTypes: true }))
    .filter(({ name }) => !isGitName(name))
    .map((entry) => ({ name: entry.name, kind: kindOf(entry) }))
    .sort((a, b) => byCodeUnit(a.name, b.name));
}

function kindOf(entry: Dirent): FolderEntry['kind'] {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'directory';
  return entry.isSymbolicLink() ? 'link' : 'other';
}

export function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
  return undefined;
}

export async function namesIn(dir: string): Promise<string[]> {
  return (await readdir(dir).catch(ignoreMissing)) ?? [];
}
