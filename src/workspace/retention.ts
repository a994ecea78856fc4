import { stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { dropUnusedRefs, LAST_USE } from './fetched-refs.ts';
import { ignoreMissing, namesIn } from './folder.ts';
import type { LocalGit } from './git.ts';
import { spoilGitDir } from './git-dir.ts';
import { tryLock } from './lock.ts';
import { removeFolder } from './sandbox/planted.ts';

/**
 * Removes work trees, mirrors and their refs that were last used before these times. One in use is left alone, and a run
 * that comes later makes it again. Lock files stay, because two processes must never lock two files of one name.
 */
export async function removeUnused(
  git: LocalGit,
  dataDir: string,
  before: { trees: number; mirrors: number },
): Promise<void> {
  for (const name of await namesIn(join(dataDir, 'mirrors'))) {
    if (!name.endsWith('.git')) continue;
    const [mirror, pool] = [join(dataDir, 'mirrors', name), join(dataDir, 'trees', name.replace(/\.git$/, ''))];
    const kept = await removeTrees(pool, Math.max(before.trees, before.mirrors));
    // Work trees borrow the mirror's objects.
    if (kept === 0 && (await removeIfOld(mirror, LAST_USE, before.mirrors))) continue;
    const unlock = await tryLock(`${mirror}.lock`);
    if (unlock) await dropUnusedRefs(git, mirror, before.mirrors).finally(unlock);
  }
}

/** Says how many are left. */
async function removeTrees(pool: string, before: number): Promise<number> {
  let kept = 0;
  for (const name of await namesIn(pool)) {
    if (name.includes('.discarded-')) await removeFolder(join(pool, name));
    else if (/^\d+$/.test(name) && !(await removeIfOld(join(pool, name), '.git/HEAD', before))) kept++;
  }
  return kept;
}

/** Each use writes the file `stamp`. */
async function removeIfOld(dir: string, stamp: string, before: number): Promise<boolean> {
  const isOld = async (): Promise<boolean> =>
    ((await stat(join(dir, stamp)).catch(ignoreMissing))?.mtimeMs ?? 0) < before;
  const unlock = (await isOld()) && (await tryLock(`${dir}.lock`));
  if (!unlock) return false;
  try {
    if (!(await isOld())) return false;
    await spoilGitDir(dirname(join(dir, stamp)));
    await removeFolder(dir);
    return true;
  } finally {
    unlock();
  }
}
