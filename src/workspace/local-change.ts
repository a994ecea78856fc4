import { copyFile, mkdir, mkdtemp, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../base/errors.ts';
import { outputOf } from '../base/process.ts';
import { commitFiles } from './commit-files.ts';
import { diffCommits, type FileDiff } from './diff.ts';
import { ignoreMissing } from './folder.ts';
import { asUser, type LocalGit } from './git.ts';
import { createGitDir } from './git-dir.ts';
import { objectCache, openObjects } from './objects.ts';
import type { FileSource } from './types.ts';

export const USUAL_BASES = ['origin/HEAD', 'origin/main', 'origin/master', 'main', 'master'];

export interface LocalChange {
  root: string;
  /** The base and the merge base, in words. */
  against: string;
  files: FileDiff[];
  before: FileSource;
  after: FileSource;
  /** The files at the tip of the base. */
  trusted: FileSource;
  /** The messages of the commits since the merge base. */
  messages: string;
  close(): Promise<void>;
}

export interface LocalOptions {
  git: LocalGit;
  env: NodeJS.ProcessEnv;
  dir: string;
  base?: string;
}

/** Git's answer. When git fails, that is empty, or else a `UserError` that starts with `failure`. */
export type Ask = (args: string[], failure?: string, extra?: NodeJS.ProcessEnv) => Promise<string>;

/** Runs git in the user's own repository, with their configuration, whose ignore rules and filters decide what their change is. */
export function askIn({ git, env, dir }: LocalOptions): Ask {
  const own = asUser(env);
  return async (args, failure, extra) => {
    const { code, stdout, stderr } = await outputOf(git.start(args, { cwd: dir, env: { ...own, ...extra } }));
    if (code !== 0 && failure) throw new UserError(`${failure}${stderr.trim() && ` Git said: ${stderr.trim()}`}`);
    return code === 0 ? stdout.toString().trim() : '';
  };
}

/** Makes a repository that reads another's `objects`, and has none of its refs or configuration. */
export async function borrowObjects(git: LocalGit, gitDir: string, objects: string): Promise<void> {
  await createGitDir(git, gitDir);
  await mkdir(join(gitDir, 'objects/info'), { recursive: true });
  await writeFile(join(gitDir, 'objects/info/alternates'), `${objects}\n`);
}

export async function isPartialClone(ask: Ask): Promise<boolean> {
  return Boolean(await ask(['config', '--get-regexp', '^remote\\..*\\.promisor$']));
}

/** The command that prints a revision's commit id, and fails when there is none. */
export function commitNamed(revision: string): string[] {
  return ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`];
}

/** The command that prints what the author says about the commits from `base` to `head`. */
export function messagesBetween(base: string, head: string): string[] {
  return ['log', '--max-count=20', '--no-merges', '--no-show-signature', '--format=%B', `${base}..${head}`];
}

/** A checkout's commits and its staged, unstaged and new files, against the merge base. Its repository is not written to. */
export async function readLocalChange({ git, env, dir, base }: LocalOptions): Promise<LocalChange> {
  const ask = askIn({ git, env, dir });
  const scratch = await mkdtemp(join(tmpdir(), 'daiv-change-'));
  const close = (): Promise<void> => rm(scratch, { recursive: true, force: true });
  const gitDir = join(scratch, 'git');

  async function snapshot(objects: string, index: string): Promise<string> {
    await borrowObjects(git, gitDir, objects);
    const extra = { GIT_INDEX_FILE: join(scratch, 'index'), GIT_OBJECT_DIRECTORY: join(gitDir, 'objects') };
    const indexed = await stat(index).catch(ignoreMissing);
    if (indexed) {
      await copyFile(index, extra.GIT_INDEX_FILE);
      // Git looks into files that are as new as the index. A newer copy would let it miss an edit of the same size.
      await utimes(extra.GIT_INDEX_FILE, indexed.atime, indexed.mtime);
    }
    await ask(
      ['-c', 'core.splitIndex=false', '-c', 'core.safecrlf=false', 'add', '--all'],
      'The work tree cannot be read.',
      extra,
    );
    return ask(['-c', 'core.splitIndex=false', 'write-tree'], 'The work tree cannot be read.', extra);
  }

  async function history(): Promise<{ name: string; tip: string; mergeBase: string; messages: string }> {
    for (const name of base === undefined ? USUAL_BASES : [base]) {
      const tip = await ask(commitNamed(name));
      if (!tip) continue;
      const [mergeBase, messages] = await Promise.all([
        ask(
          ['merge-base', tip, 'HEAD'],
          `HEAD shares no history with ${name}. In a shallow clone, run "git fetch --unshallow".`,
        ),
        ask(messagesBetween(tip, 'HEAD')),
      ]);
      return { name, tip, mergeBase, messages };
    }
    throw new UserError(
      base === undefined
        ? 'There is no main or master branch to compare with. Name one with --base.'
        : `--base ${base} is not a commit here. Fetch it, or name another.`,
    );
  }

  /** Git would fetch what a partial clone lacks, but that needs the network and writes to the repository. */
  async function explainMissing(error: unknown): Promise<never> {
    if (!(await isPartialClone(ask))) throw error;
    throw new UserError(
      'This partial clone lacks files of the base. Run "git fetch --refetch --no-filter", or clone without --filter.',
    );
  }

  try {
    const located = await ask(
      ['rev-parse', '--show-toplevel', '--git-path', 'objects', '--git-path', 'index'],
      `${dir} is not a git checkout.`,
    );
    const [root = '', objects = '', index = ''] = located.split('\n').map((path) => resolve(dir, path));
    const steps = [history(), snapshot(objects, index)] as const;
    await Promise.allSettled(steps);
    const [{ name, tip, mergeBase, messages }, tree] = await Promise.all(steps);
    const cache = objectCache();
    const filesAt = (id: string): FileSource =>
      commitFiles(id, () => {
        const objects = openObjects(git, gitDir, cache);
        return { ...objects, get: (object, maxBytes) => objects.get(object, maxBytes).catch(explainMissing) };
      });
    const files = await diffCommits(git, gitDir, { base: mergeBase, head: tree }).catch(explainMissing);
    const against = `${name} (merge base ${mergeBase.slice(0, 7)})`;
    return {
      root,
      against,
      files,
      before: filesAt(mergeBase),
      after: filesAt(tree),
      trusted: filesAt(tip),
      messages,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
