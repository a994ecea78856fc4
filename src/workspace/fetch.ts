import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, UserError } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { GC, localRef, useRef } from './fetched-refs.ts';
import type { Git } from './git.ts';
import { createGitDir, isGitDir } from './git-dir.ts';
import { lock } from './lock.ts';
import type { Remote } from './remote.ts';
import { remoteTips, type Tips } from './remote-tips.ts';

/** The reflog keeps a commit that was force-pushed away from being collected while a run still reads it. */
const FETCH = '-c core.logAllRefUpdates=always fetch --no-tags --no-recurse-submodules --no-auto-gc'.split(' ');

/** Trying again is safe, and often helps. */
export class FetchFailed extends UserError {}

export interface FetchRequest {
  refs: string[];
  remote(): Promise<Remote>;
  signal: AbortSignal;
}

interface Transfer {
  git: Git;
  gitDir: string;
  remote: Remote;
  signal: AbortSignal;
  /** When they are known, git is asked for these very commits, and need not look the refs up again. */
  tips: Tips | undefined;
}

/** Brings refs into a mirror, which is made on first use. One process at a time fetches into it. */
export async function fetchInto(git: Git, gitDir: string, request: FetchRequest, log: Log): Promise<Tips> {
  const { refs, signal } = request;
  const unlock = await lock(`${gitDir}.lock`, signal);
  try {
    if (!isGitDir(gitDir)) await createGitDir(git, gitDir);
    const remote = await request.remote();
    const [tips, held] = await Promise.all([
      remoteTips(remote, refs, signal),
      Promise.all(refs.map((ref) => useRef(gitDir, ref))),
    ]);
    const wanted = tips ? refs.filter((ref, index) => tips.has(ref) && tips.get(ref) !== held[index]) : refs;
    const fetched = await fetchExisting({ git, gitDir, remote, signal, tips }, wanted);
    if ([...fetched.values()].some((commit) => !held.includes(commit))) {
      // Returns at once: when there is something to pack, git does that in the background. No ref leads to a commit
      // that is waiting to be pushed, so its age is what keeps it.
      await git
        .run([...GC, '--auto', '--prune=2.weeks.ago'], { env: { GIT_DIR: gitDir } })
        .catch((error) => log.warn({ gitDir, reason: messageOf(error) }, 'Could not tidy a mirror'));
    }
    return tips ?? fetched;
  } finally {
    unlock();
  }
}

/** Git gives up at the first ref that the remote lacks. */
async function fetchExisting(transfer: Transfer, refs: string[]): Promise<Tips> {
  const { git, gitDir, remote, signal, tips } = transfer;
  if (refs.length === 0) return new Map();
  // While we hold the mirror, any lock of git's own was left by a killed process.
  const leftovers = ['packed-refs', ...refs.map(localRef)];
  await Promise.all(leftovers.map((name) => rm(join(gitDir, `${name}.lock`), { force: true })));
  try {
    const specs = refs.map((ref) => `+${tips?.get(ref) ?? ref}:${localRef(ref)}`);
    await git.transfer([...FETCH, '--', remote.url, ...specs], remote, { env: { GIT_DIR: gitDir }, signal });
  } catch (error) {
    const rest = refs.filter((ref) => !messageOf(error).endsWith(`find remote ref ${ref}`));
    if (rest.length < refs.length) return fetchExisting(transfer, rest);
    throw error instanceof UserError ? new FetchFailed(error.message) : error;
  }
  // This file has the commits in the order in which the refs were named. Reading it saves a process.
  const commits = (await readFile(join(gitDir, 'FETCH_HEAD'), 'utf8')).match(/^[0-9a-f]{40}/gm) ?? [];
  return new Map(refs.map((ref, index) => [ref, commits[index] as string]));
}
