import { randomUUID } from 'node:crypto';
import { mkdir, readdir, realpath, rename, rm, statfs } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { writeAtomically } from './atomic.ts';
import { applyChanges, type Checkout, changesOf } from './changes.ts';
import { ignoreMissing } from './folder.ts';
import { commitId, EMPTY_TREE, type LocalGit } from './git.ts';
import { createGitDir, isGitDir, spoilGitDir } from './git-dir.ts';
import { tryLock, type Unlock } from './lock.ts';
import { onDisk, type Tracked, type TrackedPaths } from './tracked.ts';

const FULL_BELOW_BYTES = 1024 * 1024;

export interface WorkTree {
  root: string;
  /**
   * The patch from the commit to the files as they are now, less what is ignored and what installs and test runs leave
   * behind. Empty when nothing changed, and a `UserError` when it is too large. No command may be running in the tree.
   */
  changes(): Promise<Buffer>;
  /** Restores such a patch on a fresh checkout of the same commit. */
  apply(patch: Buffer): Promise<void>;
  release(): Promise<void>;
}

interface Pool {
  git: LocalGit;
  mirror: string;
  pool: string;
  tracked: TrackedPaths;
  log: Log;
}

/**
 * A slot holds the tree, `files`, and beside it `.git`. That is out of a run's reach, yet git and ripgrep find it by
 * looking upwards, and so never take a repository around the data folder for this one.
 */
interface Slot {
  dir: string;
  root: string;
  gitDir: string;
  unlock: Unlock;
}

export async function checkOut(pool: Pool, commit: string | undefined): Promise<WorkTree> {
  const tree = commit ? commitId(commit) : EMPTY_TREE;
  const tracked = await pool.tracked(pool.mirror, commit);
  const slot = await claim(pool.pool);
  try {
    if (!(await reuse(pool, slot, tree, tracked))) await rebuild(pool, slot, tree);
    await writeAtomically(join(slot.gitDir, 'HEAD'), `${commit ?? 'ref: refs/heads/main'}\n`);
    const root = await realpath(slot.root);
    return lend({ git: pool.git, mirror: pool.mirror, root, gitDir: slot.gitDir, base: tree, tracked }, slot.unlock);
  } catch (error) {
    await clearIfDiskFull(slot).finally(slot.unlock);
    throw error;
  }
}

/** Git does not say why it could not write a file. Half a tree is of no use, and the database may need the room. */
async function clearIfDiskFull({ dir, gitDir }: Slot): Promise<void> {
  const { bavail, bsize } = await statfs(dirname(dir));
  if (bavail * bsize >= FULL_BELOW_BYTES) return;
  await spoilGitDir(gitDir);
  await rm(dir, { recursive: true, force: true });
  throw new Error(`No space left on device for the work tree ${dir}`);
}

function lend(checkout: Checkout, unlock: Unlock): WorkTree {
  let released = false;
  function own(): Checkout {
    if (released) throw new Error('The work tree was released, and may hold the files of another run.');
    return checkout;
  }
  return {
    root: checkout.root,
    changes: async () => changesOf(own()),
    apply: async (patch) => applyChanges(own(), patch),
    async release() {
      released = true;
      unlock();
    },
  };
}

async function claim(pool: string): Promise<Slot> {
  for (let index = 0; ; index++) {
    const dir = join(pool, String(index));
    const unlock = await tryLock(`${dir}.lock`);
    if (unlock) return { dir, root: join(dir, 'files'), gitDir: join(dir, '.git'), unlock };
  }
}

async function reuse({ git, log }: Pool, slot: Slot, tree: string, tracked: Tracked): Promise<boolean> {
  if (!isGitDir(slot.gitDir)) return false;
  try {
    await sweep(slot.root, '', tracked);
    await readTree(git, slot, tree);
    return true;
  } catch (error) {
    log.warn({ root: slot.root, reason: messageOf(error) }, 'Rebuilding a work tree that could not be reset');
    return false;
  }
}

async function rebuild({ git, mirror, log }: Pool, slot: Slot, tree: string): Promise<void> {
  // Moved aside first: a killed worker's git may still be writing there, and some of it may refuse to be deleted.
  const discarded = `${slot.dir}.discarded-${randomUUID()}`;
  await rename(slot.dir, discarded).catch(ignoreMissing);
  await rm(discarded, { recursive: true, force: true, maxRetries: 3 }).catch((error) =>
    log.warn({ path: discarded, reason: messageOf(error) }, 'Could not delete an old work tree'),
  );
  await mkdir(slot.root, { recursive: true });
  await createGitDir(git, slot.gitDir, { root: slot.root, mirror });
  await readTree(git, slot, tree);
}

/** Writes only the files that differ from the index's record of them. */
async function readTree(git: LocalGit, { gitDir, root }: Slot, tree: string): Promise<void> {
  await git.run(['read-tree', '--reset', '-u', tree], { cwd: root, env: { GIT_DIR: gitDir, GIT_WORK_TREE: root } });
}

/** Removes all that the commit lacks. `git clean` would leave `.git` folders, pipes and files inside a submodule. */
async function sweep(root: string, prefix: string, tracked: Tracked): Promise<void> {
  const work: Promise<void>[] = [];
  for (const entry of await readdir(onDisk(root, prefix), { withFileTypes: true, encoding: 'latin1' })) {
    const path = prefix + entry.name;
    if (entry.isDirectory() && tracked.folders.has(path)) {
      work.push(sweep(root, `${path}/`, tracked));
    } else if (!((entry.isFile() || entry.isSymbolicLink()) && tracked.files.has(path))) {
      work.push(rm(onDisk(root, path), { recursive: true, force: true }));
    }
  }
  // Everything ends before a failure is reported, or a late removal could hit the tree that is built next.
  await Promise.allSettled(work);
  await Promise.all(work);
}
