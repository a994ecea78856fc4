import { existsSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { locate } from '../confine.ts';
import { isUnder, type Mount, readOnly, realPathOf } from './mounts.ts';
import type { Watched } from './planted.ts';

/** Keeps commands from changing what `paths` lead to inside the work tree. The host runs or obeys those. */
export function guard(
  root: string,
  paths: string[],
  isConcealed: (path: string) => boolean,
): Watched & { mounts: Mount[] } {
  const inTree = (path: string): string[] => {
    // Followed first, since `locate` refuses whatever is named through `.git`, as a linked hook is.
    const location = locate(root, destinationOf(path) ?? path);
    return location.outcome === 'inside' && location.path !== '' ? [location.real] : [];
  };
  const ends = paths.flatMap(inTree);
  const present = ends.filter((path) => existsSync(path) && !isConcealed(path));
  const isWritable = (folder: string): boolean =>
    locate(root, folder).outcome === 'inside' && !isConcealed(folder) && !present.some((path) => isUnder(path, folder));
  const links = [...new Set(paths.flatMap((path) => [...linksOn(path)]))].filter((link) => isWritable(dirname(link)));
  return {
    absent: ends.filter((path) => !existsSync(path)),
    links: links.map((path) => ({ path, target: readlinkSync(path) })),
    // A link cannot be a mount point. It is restored instead, which needs its folder to stay where it is.
    mounts: [...links.map((link): Mount => ({ kind: 'write', path: dirname(link) })), ...present.map(readOnly)],
  };
}

/** Every link that is followed on the way to `path`. */
function linksOn(path: string, links = new Set<string>()): Set<string> {
  let folder: string | undefined = sep;
  for (const name of path.split(sep)) {
    if (!folder) break;
    const step: string = join(folder, name);
    const destination = destinationOf(step);
    if (destination && !links.has(step)) linksOn(destination, links.add(step));
    folder = realPathOf(step);
  }
  return links;
}

/** Undefined for what is not a link. */
function destinationOf(path: string): string | undefined {
  try {
    return resolve(realpathSync.native(dirname(path)), readlinkSync(path));
  } catch {
    return undefined;
  }
}
