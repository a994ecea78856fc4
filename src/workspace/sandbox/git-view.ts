import { existsSync, lstatSync } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { outputOf } from '../../base/process.ts';
import { asUser, type LocalGit } from '../git.ts';
import { isUnder, type Mount, readOnly, realPathOf } from './mounts.ts';

/** What reading a repository takes. Its settings, reflogs, hooks and FETCH_HEAD can all hold credentials. */
const READABLE = /^(HEAD|index|sharedindex\..*|objects|refs|packed-refs|reftable|shallow|info|commondir|gitdir)$/;

/** The settings without which `git status` would be wrong. */
const SAFE_SETTING =
  /^(core\.(repositoryformatversion|filemode|worktree|symlinks|ignorecase|autocrlf|eol|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|partialclone))$/;

/** Settings that name a program, or a file of further settings. */
const PATH_SETTING = /^(core\.(hookspath|fsmonitor)|include(if\..*)?\.path)$/;

const LIST_SETTINGS = ['config', '--list', '--show-origin', '-z'];

/** Inside, files have another owner than the index records, and git would read every one of them again. */
const OWN_SETTINGS = '[core]\n\tcheckStat = minimal\n';

export interface GitView {
  mounts: Mount[];
  /** Paths that the user's own git runs or obeys in these repositories. They need not exist. */
  obeyed: string[];
}

interface Repository {
  gitDir: string;
  commonDir: string;
}

interface Setting {
  file: string;
  key: string;
  value: string;
}

interface Request {
  root: string;
  git: LocalGit;
  /** The host's. */
  env: NodeJS.ProcessEnv;
  /** What `takeBaseline` found. */
  markers: string[];
  scratch: string;
}

/** Shows the work tree's repository, and those inside it, read-only and without their credentials. */
export async function gitView({ root, git, env, markers, scratch }: Request): Promise<GitView> {
  // Whatever git makes of them, these are closed. A file points to the real folder, and holds nothing else.
  const view: GitView = { mounts: markers.flatMap(closed), obeyed: [] };
  const own = await repositoryAt(git, root);
  const trusted = [root, ...(own ? [own.commonDir] : [])];

  const folders = new Set([root, ...markers.map((marker) => dirname(marker))]);
  for (const [index, folder] of [...folders].entries()) {
    const repository = folder === root ? own : await repositoryAt(git, folder);
    const dirs = repository ? [...new Set([repository.commonDir, repository.gitDir])] : [];
    if (!repository || !dirs.every((dir) => trusted.some((path) => isUnder(path, dir)))) continue;

    const settings = await settingsOf(git, folder);
    const source = join(scratch, `git-config-${index}`);
    await writeFile(source, safeConfig(settings));
    view.mounts.push({ kind: 'read', path: join(repository.commonDir, 'config'), source });
    for (const path of dirs) {
      const names = (await readdir(path)).filter((name) => READABLE.test(name));
      view.mounts.push({ kind: 'empty', path }, ...names.map((name) => readOnly(join(path, name))));
    }
    view.mounts.push(...(await borrowedObjects(join(repository.commonDir, 'objects'))).map(readOnly));
    const ownFiles = new Set(settings.map(({ file }) => file));
    const personal = (await settingsAsUser(git, folder, env)).filter(({ file }) => !ownFiles.has(file));
    view.obeyed.push(...new Set(personal.map(({ file }) => resolve(folder, file))));
    for (const setting of [...settings, ...personal]) view.obeyed.push(...(await namedBy(setting, folder, env.HOME)));
    view.obeyed.push(...(await hooksIn(join(repository.commonDir, 'hooks'))));
  }
  return view;
}

function closed(path: string): Mount[] {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return [{ kind: 'empty', path }];
  if (stats?.isFile()) return [readOnly(path)];
  // A link cannot be a mount point. It is restored instead, which needs its folder to stay where it is.
  return stats ? [{ kind: 'write', path: dirname(path) }] : [];
}

/** Undefined unless `folder` is the top of a work tree: a repository that merely surrounds it is not the run's. */
async function repositoryAt(git: LocalGit, folder: string): Promise<Repository | undefined> {
  const args = ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-dir', '--git-common-dir'];
  const { code, stdout } = await outputOf(git.start(args, { cwd: folder }));
  const [top, gitDir, commonDir] = stdout.toString().trimEnd().split('\n').map(realPathOf);
  return code === 0 && top === folder && gitDir && commonDir ? { gitDir, commonDir } : undefined;
}

async function settingsOf(git: LocalGit, folder: string): Promise<Setting[]> {
  return settingsIn(await git.run(LIST_SETTINGS, { cwd: folder }));
}

/** All that the user's own git reads there. A broken file of theirs stops that git too, and no run. */
async function settingsAsUser(git: LocalGit, folder: string, host: NodeJS.ProcessEnv): Promise<Setting[]> {
  return settingsIn((await outputOf(git.start(LIST_SETTINGS, { cwd: folder, env: asUser(host) }))).stdout);
}

function settingsIn(listing: Buffer): Setting[] {
  return [...listing.toString().matchAll(/([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].flatMap(
    ([, origin = '', key = '', value = 'true']) =>
      origin.startsWith('file:') ? [{ file: origin.slice('file:'.length), key, value }] : [],
  );
}

async function namedBy({ file, key, value }: Setting, folder: string, home: string | undefined): Promise<string[]> {
  if (!PATH_SETTING.test(key) || (key === 'core.fsmonitor' && !value.includes('/'))) return [];
  const named = home ? value.replace(/^~(?=\/)/, () => home) : value;
  const path = resolve(folder, key.startsWith('include') ? dirname(file) : '', named);
  return key === 'core.hookspath' ? hooksIn(path) : [path];
}

function safeConfig(settings: Setting[]): string {
  const lines = settings
    .filter(({ key }) => SAFE_SETTING.test(key))
    .map(({ key, value }) => `[${key.replace('.', ']\n\t')} = ${JSON.stringify(value)}\n`);
  return lines.join('') + OWN_SETTINGS;
}

/** The object folders that a repository borrows from, such as its mirror's. */
async function borrowedObjects(objects: string, seen = new Set<string>()): Promise<string[]> {
  const alternates = await readFile(join(objects, 'info/alternates'), 'utf8').catch(() => '');
  for (const line of alternates.split('\n')) {
    const path = resolve(objects, line);
    if (!line || seen.has(path) || !existsSync(join(path, 'pack'))) continue;
    await borrowedObjects(path, seen.add(path));
  }
  return [...seen];
}

/** Hooks are often links to scripts in the work tree. */
async function hooksIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return [folder, ...entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name))];
}
