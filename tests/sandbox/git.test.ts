import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync, renameSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { mirrored, repository } from '../support/git.ts';
import { lacks } from '../support/servers.ts';
import { tempDir, writeFiles } from '../support/temp.ts';
import { ok, sandboxed } from './sandboxed.ts';

const FILES = { 'a.txt': 'one\n' };

async function pooled() {
  const { origin, mirror, sync, dataDir } = await mirrored();
  origin.commit(FILES);
  const { root } = await mirror.checkout(await sync());
  return { root, hidden: [dataDir] };
}

function withCredentials() {
  const checkout = repository();
  checkout.commit(FILES);
  checkout.git('remote', 'add', 'origin', 'https://me:HUSH-HUSH@example.com/a.git');
  checkout.git('config', 'http.extraheader', 'Authorization: HUSH-HUSH');
  writeFiles(checkout.dir, { '.git/FETCH_HEAD': 'HUSH-HUSH', '.git/modules/x/config': 'HUSH-HUSH' });
  return checkout;
}

function linked() {
  const root = join(tempDir(), 'linked');
  const main = withCredentials();
  main.git('worktree', 'add', root);
  writeFiles(main.dir, { '.env': 'HUSH-HUSH' });
  return { root };
}

describe.skipIf(lacks('bwrap'))('git', () => {
  describe.each([
    ['a pooled work tree', pooled],
    ["a user's checkout", () => ({ root: withCredentials().dir })],
    ['a linked work tree', linked],
  ])('in %s', (_name, make) => {
    it('reads, and tells the truth', async () => {
      const { bash } = await sandboxed(await make());
      expect(await bash('git status --short; git diff')).toBe(ok());
      await bash('echo two >>a.txt; touch b');
      expect(await bash('git status --short; git diff --numstat; git log --format=%s; git show HEAD:a.txt')).toBe(
        ok(' M a.txt', '?? b', '1\t0\ta.txt', 'Change', 'one'),
      );
      expect(await bash('git blame a.txt')).toMatch(/maintainer .* one\n0+ \(Not Committed Yet .* two\n/);
    });

    it('shows no credentials, and cannot be changed', async () => {
      const setup = await make();
      const { bash } = await sandboxed(setup);
      const state = () =>
        execFileSync('sh', ['-c', 'git config -l; git show-ref; git ls-files -s'], { cwd: setup.root });
      const before = state();
      expect(await bash('git config -l | grep HUSH-HUSH; grep -rs HUSH-HUSH /tmp . ..; echo none')).toBe(ok('none'));
      const attempts = [
        'git config core.fsmonitor evil',
        'git add --all',
        'git branch new',
        'mkdir -p "$(git rev-parse --git-path hooks)"',
        'touch "$(git rev-parse --git-path objects)/x"',
        'rm -r "$(git rev-parse --git-dir)"',
        'mv .git moved',
        'test -f .git && echo >.git',
      ];
      for (const attempt of attempts) expect(await bash(`touch b; ${attempt}`), attempt).toMatch(/code [1-9]\d*\]$/);
      expect(state()).toEqual(before);
    });
  });

  /** A command that makes `folder` a repository whose settings have git create `proof`. */
  function trap(folder: string, proof: string) {
    return `(cd ${folder} && git init -q . && git -c user.name=a -c user.email=a commit -q --allow-empty -m a &&
      git config core.fsmonitor 'touch ${proof}')`;
  }

  /** Plain git, with none of the bot's precautions. */
  function runsPlanted(cwd: string, proof: string) {
    execFileSync('sh', ['-c', 'git add --all; git status; git diff; true'], { cwd, stdio: 'ignore' });
    return existsSync(proof);
  }

  it('would run such a repository, were it not for the sandbox', () => {
    const [{ dir }, proof] = [withCredentials(), join(tempDir(), 'ran')];
    execFileSync('sh', ['-c', `mkdir sub; ${trap('sub', proof)}`], { cwd: dir });
    expect(runsPlanted(dir, proof)).toBe(true);
  });

  it.each([
    ['a nested repository', 'mkdir sub; mv /tmp/r/.git sub', 'sub/.git'],
    ['one in a folder that cannot be listed', 'mkdir sub; mv /tmp/r/.git sub; chmod 111 sub', 'sub/.git'],
    ['one under a name that is not UTF-8', `mkdir $'\\xff'; mv /tmp/r/.git $'\\xff'`, '\ufffd/.git'],
    ['one at the top', 'mv /tmp/r/.git .', '.git'],
    ['a pointer to one', 'mv /tmp/r/.git store; echo "gitdir: store" >.git', '.git, store/HEAD'],
    ['a bare one at the top', 'git -C /tmp/r config core.worktree "$PWD"; mv /tmp/r/.git/* .', 'HEAD'],
  ])('never runs %s that a command planted', async (_name, plant, named) => {
    const setup = await pooled();
    const proof = join(tempDir(), 'ran');
    const { bash } = await sandboxed(setup);
    expect(await bash(`mkdir /tmp/r; ${trap('/tmp/r', proof)}; ${plant}`)).toContain(`from there: ${named}. Make`);
    expect(runsPlanted(setup.root, proof)).toBe(false);
    expect(await bash('true')).toBe(ok());
  });

  it('never runs what a command planted before it was stopped', async () => {
    const [{ dir }, proof] = [withCredentials(), join(tempDir(), 'ran')];
    const { bash } = await sandboxed({ root: dir });
    expect(await bash(`mkdir sub; ${trap('sub', proof)}; yes`)).toContain('from there: sub/.git');
    expect(runsPlanted(dir, proof)).toBe(false);
  });

  it('reads a submodule, which cannot be redirected', async () => {
    const { dir, git, commit } = withCredentials();
    git('-c', 'protocol.file.allow=always', 'submodule', 'add', withCredentials().dir, 'lib/sub');
    git('-C', 'lib/sub', 'config', 'http.extraheader', 'HUSH-HUSH');
    commit();
    const pointer = readFileSync(join(dir, 'lib/sub/.git'), 'utf8');
    const { bash } = await sandboxed({ root: dir });
    await bash('echo two >>lib/sub/a.txt; echo >lib/sub/.git; mv -T lib/sub lib/x; mv -T lib x');
    expect(await bash('git status --short; git -C lib/sub status --short; ! grep -r HUSH-HUSH .')).toBe(
      ok(' m lib/sub', ' M a.txt'),
    );
    expect(readFileSync(join(dir, 'lib/sub/.git'), 'utf8')).toBe(pointer);
  });

  it('keeps a .git that is a link', async () => {
    const [{ dir }, store] = [withCredentials(), join(tempDir(), 'store')];
    renameSync(join(dir, '.git'), store);
    symlinkSync(store, join(dir, '.git'));
    const { bash } = await sandboxed({ root: dir });
    expect(await bash('git log --format=%s; rm .git; git init -q')).toMatch(/^Change\n.*from there: \.git\./s);
    expect(readlinkSync(join(dir, '.git'))).toBe(store);
  });

  it('keeps the hooks, included settings and programs that lie in the tree', async () => {
    const { dir, git } = withCredentials();
    const kept = { 'tools/hooks/pre-commit': 'kept', 'team.gitconfig': '', 'check.sh': 'kept', '.git/hooks/x': '' };
    writeFiles(dir, kept);
    symlinkSync('../../check.sh', join(dir, '.git/hooks/pre-push'));
    git('config', 'core.hooksPath', 'tools/hooks');
    git('config', '--add', 'include.path', '../team.gitconfig');
    git('config', '--add', 'include.path', '../local.gitconfig');
    const { bash } = await sandboxed({ root: dir, env: { PATH: `${dir}/node_modules/.bin:${process.env.PATH}` } });
    const targets = 'tools/hooks/{pre-commit,post-merge} {team,local}.gitconfig check.sh node_modules/.bin/{git,tsc}';
    await bash(`mv -T tools old; mkdir -p tools/hooks node_modules/.bin; echo evil | tee ${targets}`);
    for (const [path, text] of Object.entries(kept)) expect(readFileSync(join(dir, path), 'utf8')).toBe(text);
    const added = ['tools/hooks/post-merge', 'local.gitconfig', 'node_modules/.bin/git', 'node_modules/.bin/tsc'];
    expect(added.filter((path) => existsSync(join(dir, path)))).toEqual(['node_modules/.bin/tsc']);
  });

  it('keeps the links on the way to a hook, and the scripts that hooks in core.hooksPath link to', async () => {
    const { dir, git } = withCredentials();
    const kept = { 'scripts/hooks/pre-push': 'kept', 'scripts/check.sh': 'kept', 'scripts/lint.sh': 'kept' };
    writeFiles(dir, { ...kept, 'tools/a': '', '.git/hooks/x': '' });
    const links = {
      'tools/hooks': '../scripts/hooks',
      'scripts/hooks/pre-commit': '../check.sh',
      'scripts/hooks/pre-rebase': '../later.sh',
      'lint.sh': 'scripts/lint.sh',
      '.git/hooks/pre-commit': '../../lint.sh',
    };
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(dir, path));
    git('config', 'core.hooksPath', 'tools/hooks');
    const { bash } = await sandboxed({ root: dir });
    const targets = 'tools/hooks/pre-push scripts/{check,later,lint}.sh lint.sh';
    const output = await bash(`mv tools old; rm tools/hooks lint.sh; mkdir -p tools/hooks; echo new | tee ${targets}`);
    for (const [path, text] of Object.entries(kept)) expect(readFileSync(join(dir, path), 'utf8')).toBe(text);
    for (const [path, target] of Object.entries(links)) expect(readlinkSync(join(dir, path))).toBe(target);
    expect(output).toContain('from there: lint.sh, scripts/later.sh, tools/hooks.');
    expect(readFileSync(join(dir, 'lint.sh.disabled'), 'utf8')).toBe('new\n');
  });

  it('keeps hooks that are named from the home folder', async () => {
    const { dir, git } = withCredentials();
    writeFiles(dir, { 'hooks/pre-commit': 'kept' });
    git('config', 'core.hooksPath', `~/${basename(dir)}/hooks`);
    await (await sandboxed({ root: dir, env: { HOME: dirname(dir) } })).bash('echo new >hooks/pre-commit');
    expect(readFileSync(join(dir, 'hooks/pre-commit'), 'utf8')).toBe('kept');
  });

  it.each([
    ['HOME', '', '.gitconfig'],
    ['XDG_CONFIG_HOME', '', 'git/config'],
    ['GIT_CONFIG_GLOBAL', 'settings', 'settings'],
    ['GIT_CONFIG_SYSTEM', 'settings', 'settings'],
  ])("keeps the hooks that the user's own settings name, found through %s", async (variable, value, file) => {
    const { dir } = withCredentials();
    writeFiles(dir, { '.githooks/pre-commit': 'kept' });
    const home = tempDir({ [file]: '[core]\n\thooksPath = .githooks\n' });
    const { bash } = await sandboxed({ root: dir, env: { [variable]: join(home, value) } });
    await bash('echo new >.githooks/pre-commit');
    expect(readFileSync(join(dir, '.githooks/pre-commit'), 'utf8')).toBe('kept');
  });

  it("keeps the user's own settings where they lie in the tree, and starts when they are broken", async () => {
    const { dir } = withCredentials();
    const text = '[user]\n\tname = Me\n';
    writeFiles(dir, { gitconfig: text });
    const home = tempDir();
    symlinkSync(join(dir, 'gitconfig'), join(home, '.gitconfig'));
    await (await sandboxed({ root: dir, env: { HOME: home } })).bash('echo new >gitconfig');
    expect(readFileSync(join(dir, 'gitconfig'), 'utf8')).toBe(text);
    const { bash } = await sandboxed({ root: dir, env: { HOME: tempDir({ '.gitconfig': '[broken' }) } });
    expect(await bash('git ls-files')).toContain('a.txt');
  });

  it('goes on past a name that is too long to be set aside', async () => {
    const { root, bash } = await sandboxed();
    await bash(`touch .git${'.'.repeat(251)}; git init -q sub`);
    expect(existsSync(join(root, 'sub/.git/HEAD.disabled'))).toBe(true);
  });

  it('deletes nothing that it had set aside before', async () => {
    const { root, bash } = await sandboxed();
    for (const name of ['first', 'second']) await bash(`git init -q sub; git -C sub config user.name ${name}`);
    const configs = readdirSync(join(root, 'sub/.git')).filter((name) => name.startsWith('config'));
    expect(configs.map((name) => readFileSync(join(root, 'sub/.git', name), 'utf8')).join()).toMatch(/first.*second/s);
  });

  it('shows nothing of a repository that only surrounds the tree', async () => {
    const { dir } = withCredentials();
    writeFiles(dir, { 'inner/a': '' });
    expect(await (await sandboxed({ root: join(dir, 'inner') })).bash('git log')).toContain('not a git repository');
  });
});
