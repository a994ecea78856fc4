import { closeSync, constants, openSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';

const MAX_LINKS = 40;
/** Opens a place without the right to read it. Node has no name for this flag. */
const O_PATH = 0o10000000;

export type Location =
  | {
      outcome: 'inside';
      /** Absolute and free of links. It need not exist. */
      real: string;
      /** From the root, which is `''`. */
      path: string;
      /** Whether the way led through a link to nothing. */
      dangling: boolean;
    }
  | { outcome: 'outside' | 'git' | 'loop' };

/** Where a path really leads, and whether that is within the root and clear of `.git`. */
export function locate(root: string, path: string): Location {
  const realRoot = realpathSync.native(root);
  const links = { followed: 0 };
  const named = resolve(realRoot, path);
  const real = realPath(named, links);
  const inner = within(realRoot, real);
  if (inner === undefined) return { outcome: 'outside' };
  if (links.followed > MAX_LINKS) return { outcome: 'loop' };
  if ([inner, within(realRoot, named) ?? ''].some((way) => way.split(sep).some(isGitName))) return { outcome: 'git' };
  return { outcome: 'inside', real, path: inner, dangling: links.followed > 0 };
}

/**
 * Gives `use` a path that stays this very folder, even if a running command swaps a part of `real` for a link. Only
 * Linux has such paths, and only Linux has commands.
 */
export async function withFolder<T>(real: string, use: (pinned: string) => Promise<T>): Promise<T> {
  if (process.platform !== 'linux') return use(real);
  const folder = openSync(real, O_PATH | constants.O_DIRECTORY);
  const pinned = `/proc/self/fd/${folder}`;
  try {
    if (readlinkSync(pinned) !== real) throw new Error('The path changed while it was being opened. Try again.');
    return await use(pinned);
  } catch (error) {
    if (error instanceof Error) error.message = error.message.replace(pinned, () => real);
    throw error;
  } finally {
    closeSync(folder);
  }
}

/** Some file systems ignore letter case, invisible characters, or trailing dots and spaces. */
export function isGitName(name: string): boolean {
  return /^\.git[. ]*$/i.test(name.replace(/\p{Cf}/gu, ''));
}

/** The way from `root` down to `path`, or undefined if it lies elsewhere. */
export function within(root: string, path: string): string | undefined {
  const inner = relative(root, path);
  return inner.split(sep)[0] === '..' || isAbsolute(inner) ? undefined : inner;
}

/** The real path of something that may not exist yet: a write through a dangling link would create its target. */
function realPath(path: string, links: { followed: number }): string {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = realPath(dirname(path), links);
    const candidate = join(parent, basename(path));
    const target = linkTarget(candidate);
    if (target === undefined || ++links.followed > MAX_LINKS) return candidate;
    return realPath(resolve(parent, target), links);
  }
}

/** Any other failure is thrown: what cannot be examined may be a link. */
function linkTarget(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch (error) {
    if (['EINVAL', 'ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}
