import { resolve } from 'node:path';
import type { Log } from '../base/log.ts';
import { outputOf } from '../base/process.ts';
import { type Conventions, conventionsOf, hasBranch, type Origin, type PushResult, push } from './branches.ts';
import { commitFiles } from './commit-files.ts';
import { diffCommits, type FileDiff } from './diff.ts';
import { fetchInto } from './fetch.ts';
import { assertSuccess, commitId, type Git } from './git.ts';
import { objectCache, openObjects } from './objects.ts';
import { commitPatch, type NewCommit, patchBetween } from './patches.ts';
import { assertFullRef } from './refs.ts';
import type { Remote } from './remote.ts';
import { removeUnused } from './retention.ts';
import { type SharedFetch, shareFetches } from './shared-fetch.ts';
import { trackedPaths } from './tracked.ts';
import { type FileSource, NO_FILES } from './types.ts';
import { checkOut, type WorkTree } from './work-trees.ts';

export interface Mirrors {
  /** `key` names the repository for good, as `github-123` does. `remote` is asked afresh for each transfer. */
  open(key: string, remote: () => Promise<Remote>): Mirror;
  /** Removes what was last used before these times. */
  removeUnused(before: { trees: number; mirrors: number }): Promise<void>;
}

export interface Mirror {
  /**
   * Fetches full refs and returns each one's commit, undefined where the remote lacks it. A ref whose last fetch
   * started at or after `since` (epoch milliseconds) is not fetched again. Fails with a `UserError`.
   */
  fetch(refs: string[], options: { since: number; signal?: AbortSignal }): Promise<(string | undefined)[]>;
  /** With no commit there are no files. */
  files(commit: string | undefined): FileSource;
  /** Undefined when the two share no history. */
  mergeBase(a: string, b: string): Promise<string | undefined>;
  /** `only` chooses files, a renamed one by either of its names. */
  diff(base: string, head: string, only?: (path: string) => boolean): Promise<FileDiff[]>;
  /** A work tree that nobody else has until it is released. With no commit it is empty. */
  checkout(commit: string | undefined): Promise<WorkTree>;
  /** The patch that turns one commit into another. With no base it adds every file. */
  patch(base: string | undefined, head: string): Promise<Buffer>;
  /**
   * Commits a patch, merged three-way, so `parent` may be newer than the commit it was made on. Undefined on a
   * conflict. When the patch is empty or the parent has it already, the result is `parent` itself.
   */
  commit(commit: NewCommit): Promise<string | undefined>;
  /** Never forced. `behind` means that the branch has commits which this one lacks. Fails with a `UserError`. */
  push(commit: string, branch: string, options?: Cancellable): Promise<PushResult>;
  /** Asks the remote. */
  hasBranch(name: string, options?: Cancellable): Promise<boolean>;
  /** Examples of how this repository words its commits and names its branches. */
  conventions(commit: string | undefined, options?: Cancellable): Promise<Conventions>;
}

interface Cancellable {
  signal?: AbortSignal;
}

/** One bare repository for each key under `dataDir`, which several processes may share. */
export function createMirrors({ git, dataDir, log }: { git: Git; dataDir: string; log: Log }): Mirrors {
  const fetches = new Map<string, SharedFetch>();
  const cache = objectCache();
  const tracked = trackedPaths(git);

  return {
    removeUnused: (before) => removeUnused(git, dataDir, before),
    open(key, remote) {
      if (!/^\w[\w.-]*$/.test(key)) throw new Error(`${JSON.stringify(key)} cannot name a mirror.`);
      const gitDir = resolve(dataDir, 'mirrors', `${key}.git`);
      const pool = resolve(dataDir, 'trees', key);
      const shared = fetches.get(key) ?? shareFetches((request) => fetchInto(git, gitDir, request, log));
      fetches.set(key, shared);
      const origin = (options?: Cancellable): Origin => ({ git, gitDir, remote, signal: options?.signal });

      return {
        async fetch(refs, options) {
          refs.forEach(assertFullRef);
          return shared.fetch(refs, { ...options, remote });
        },
        files: (commit) => (commit ? commitFiles(commitId(commit), () => openObjects(git, gitDir, cache)) : NO_FILES),
        async mergeBase(a, b) {
          const args = ['merge-base', commitId(a), commitId(b)];
          const result = await outputOf(git.start(args, { env: { GIT_DIR: gitDir } }));
          if (result.code === 1) return undefined;
          assertSuccess(result);
          return result.stdout.toString().trim();
        },
        diff: (base, head, only) => diffCommits(git, gitDir, { base, head, only }),
        checkout: (commit) => checkOut({ git, mirror: gitDir, pool, tracked, log }, commit),
        patch: (base, head) => patchBetween(git, gitDir, base, head),
        commit: (commit) => commitPatch(git, gitDir, commit),
        // Whatever the outcome: a push that is behind, or that was cut short, also means that the branch may have moved.
        push: (commit, branch, options) => push(origin(options), commit, branch).finally(shared.outdate),
        hasBranch: (name, options) => hasBranch(origin(options), name),
        conventions: (commit, options) => conventionsOf(origin(options), commit),
      };
    },
  };
}
