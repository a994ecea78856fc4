import type { Dirent, Stats } from 'node:fs';
import { chmod, lstat, readdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { isGitName } from '../confine.ts';

/** Each character is one byte, because a name need not be UTF-8. */
type RawPath = string;

const raw = (path: string): RawPath => Buffer.from(path).toString('latin1');
const bytes = (path: RawPath): Buffer => Buffer.from(path, 'latin1');
const statOf = (path: RawPath): Promise<Stats | undefined> => lstat(bytes(path)).catch(() => undefined);

/** Without these a folder is no repository, and `git init` there revives nothing. */
const LIVE_PARTS = ['HEAD', 'commondir', 'config', 'hooks'];

/** Paths that must not come to exist, and links that must lead where they did. */
export interface Watched {
  absent: string[];
  links: { path: string; target: string }[];
}

/** What the tree held before any command ran. */
export interface Baseline {
  /** Each `.git`. */
  markers: string[];
  /** Disarms what has been planted since, `watched` paths included, and lists it. No command may be running. */
  restore(watched: Watched): Promise<string[]>;
}

/**
 * Git obeys the settings of any repository that it meets in a work tree, and settings can name programs. Mounts protect
 * those that exist. They cannot keep a name from being created or a link from being replaced, so that is undone.
 */
export async function takeBaseline(root: string, hidden: string[]): Promise<Baseline> {
  const skipped = new Set(hidden.map(raw));
  const known = new Set<RawPath>();

  /** Each `.git` and each bare repository's `HEAD` that is not yet known. */
  async function find(folder: RawPath, force: boolean): Promise<RawPath[]> {
    const entries = await entriesOf(folder, force);
    const named = (name: string): Dirent | undefined => entries.find((entry) => entry.name.toLowerCase() === name);
    const isBare = named('head') && (named('commondir') || (named('objects') && named('refs')));
    const found = await Promise.all(
      entries.map(async (entry) => {
        const path = `${folder}/${entry.name}`;
        if (known.has(path) || skipped.has(path)) return [];
        const isMarker = isGitName(entry.name) || (isBare && entry.name.toLowerCase() === 'head');
        const inner = entry.isDirectory() && (force || !isMarker) ? await find(path, force) : [];
        return isMarker ? [path, ...inner] : inner;
      }),
    );
    return found.flat();
  }

  const found = await find(raw(root), false);
  for (const path of found) known.add(path);
  const links = await Promise.all(found.map(async (path) => ({ path, target: await linkTarget(path) })));
  return {
    markers: found.filter((path) => isGitName(basename(path))).map((path) => bytes(path).toString()),
    async restore(watched) {
      const undone: RawPath[] = [];
      for (const { path, target } of links) {
        if (target === undefined || !isGitName(basename(path)) || target === (await linkTarget(path))) continue;
        await unlock(dirname(path));
        await remove(path);
        await symlink(bytes(target), bytes(path));
        undone.push(path);
      }
      for (const link of watched.links) {
        const [path, target] = [raw(link.path), raw(link.target)];
        if (target === (await linkTarget(path))) continue;
        await unlock(dirname(path));
        await setAside(path);
        await symlink(bytes(target), bytes(path));
        undone.push(path);
      }
      for (const path of await find(raw(root), true)) if (await disarm(path)) undone.push(path);
      for (const path of watched.absent) {
        const planted = await firstStepTo(raw(root), raw(path));
        if (planted && (await setAside(planted))) undone.push(planted);
      }
      return undone.map((path) => relative(root, bytes(path).toString())).sort();
    },
  };
}

/** Removes a folder whatever its modes: Go's module cache, for one, is read-only. */
export function removeFolder(path: string): Promise<void> {
  return remove(raw(path));
}

/** A repository is not deleted: in a user's own checkout, it may be the user who has just made it. */
async function disarm(path: RawPath): Promise<boolean> {
  if (!isGitName(basename(path)) || !(await statOf(path))?.isDirectory()) return setAside(path);
  const moved = await Promise.all(LIVE_PARTS.map((name) => setAside(`${path}/${name}`)));
  return moved.includes(true);
}

async function setAside(path: RawPath): Promise<boolean> {
  if (!(await statOf(path))) return false;
  await unlock(dirname(path));
  let aside = `${path}.disabled`;
  for (let count = 2; await statOf(aside); count++) aside = `${path}.disabled-${count}`;
  // A name with no room for the suffix must not end the sweep, and leave all that follows it live.
  await rename(bytes(path), bytes(aside)).catch((error) =>
    error.code === 'ENAMETOOLONG' ? remove(path) : Promise.reject(error),
  );
  return true;
}

/** `path` if it exists, or a link on the way to it: what lies behind a link is not the tree's to change. */
async function firstStepTo(root: RawPath, path: RawPath): Promise<RawPath | undefined> {
  let reached = root;
  for (const name of relative(root, path).split('/')) {
    reached = join(reached, name);
    const stats = await statOf(reached);
    if (!stats) return undefined;
    if (stats.isSymbolicLink()) break;
  }
  return reached;
}

/** Git can pass through a folder that cannot be listed, so with `force` its owner's rights are given back. */
async function entriesOf(folder: RawPath, force: boolean): Promise<Dirent[]> {
  // Through the dot, so that a folder that can be listed but not entered fails too.
  const list = (): Promise<Dirent[]> => readdir(bytes(`${folder}/.`), { withFileTypes: true, encoding: 'latin1' });
  return list()
    .catch((error) => (force && error.code === 'EACCES' ? unlock(folder).then(list) : Promise.reject(error)))
    .catch((error) => {
      // Gone, another user's, or deeper than git could go either.
      if (['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'ENAMETOOLONG'].includes(error.code)) return [];
      throw error;
    });
}

async function remove(path: RawPath): Promise<void> {
  if ((await statOf(path))?.isDirectory()) await unlockAll(path);
  await rm(bytes(path), { recursive: true, force: true });
}

async function unlockAll(folder: RawPath): Promise<void> {
  await unlock(folder);
  const folders = (await entriesOf(folder, false)).filter((entry) => entry.isDirectory());
  await Promise.all(folders.map(({ name }) => unlockAll(`${folder}/${name}`)));
}

async function unlock(folder: RawPath): Promise<void> {
  const { mode } = await lstat(bytes(folder));
  if ((mode & 0o700) !== 0o700) await chmod(bytes(folder), mode | 0o700);
}

function linkTarget(path: RawPath): Promise<RawPath | undefined> {
  return readlink(bytes(path), 'latin1').catch(() => undefined);
}
