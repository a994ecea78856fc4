import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/base/errors.ts';
import { isBranchName } from '../../src/workspace/refs.ts';
import { CREDENTIALS, mirrored } from '../support/git.ts';
import { type Files, writeFiles } from '../support/temp.ts';

const author = { name: 'Bot é', email: 'bot@example.com' };
const LINES = '1\n2\n3\n4\n5\n6\n7\n';

/** A patch that edits `a` and deletes `old`, and its commit. */
async function edited(edits: Files = { a: LINES.replace('2', 'two') }, files: Files = {}) {
  const world = await mirrored();
  const { origin, mirror, sync } = world;
  origin.commit({ a: LINES, old: 'old', ...files });
  const base = await sync();
  const tree = await mirror.checkout(base);
  writeFiles(tree.root, edits);
  rmSync(join(tree.root, 'old'));
  const patch = await tree.changes();
  const on = (parent: string, message = 'Fix it') => mirror.commit({ parent, patch, message, author });
  function hook(script: string) {
    writeFiles(origin.dir, { '.git/hooks/pre-receive': `#!/bin/sh\n${script}` });
    chmodSync(join(origin.dir, '.git/hooks/pre-receive'), 0o755);
  }
  return { ...world, base, on, hook, commit: (await on(base))! };
}

describe('committing', () => {
  it('keeps the message and the author as they are', async () => {
    const { origin, mirror, base, on } = await edited();
    await mirror.push((await on(base, '--amend $(x)\n\n# Why\0\n'))!, 'fix');
    expect(origin.git('log', '-1', '--format=%P|%an|%ae|%cn|%B', 'fix')).toBe(
      `${base}|Bot é|bot@example.com|Bot é|--amend $(x)\n\n# Why`,
    );
  });

  it('replays on a newer parent that changed a line nearby and the mode', async () => {
    const { origin, mirror, sync, on } = await edited();
    chmodSync(join(origin.dir, 'a'), 0o755);
    origin.commit({ a: LINES.replace('4', 'four') });
    await mirror.push((await on(await sync()))!, 'fix');
    expect(origin.git('show', 'fix:a')).toBe('1\ntwo\n3\nfour\n5\n6\n7');
    expect(origin.git('ls-tree', 'fix')).toMatch(/^100755 \S+ \S+\ta$/);
  });

  it.each<[string, Files, Files]>([
    ['the same line', { a: LINES.replace('2', 'two') }, { a: LINES.replace('2', 'deux') }],
    ['a file that the patch deletes', {}, { old: 'changed' }],
    ['the same new file', { b: 'ours' }, { b: 'theirs' }],
    ['a binary file', { bin: '\0ours' }, { bin: '\0theirs' }],
    ['a folder where the patch has a file', { b: 'ours' }, { 'b/c': 'theirs' }],
    ['a file where the patch has a folder', { 'b/c': 'ours' }, { b: 'theirs' }],
  ])('reports a conflict over %s', async (_, ours, theirs) => {
    const { origin, sync, on } = await edited(ours, { bin: '\0' });
    origin.commit(theirs);
    expect(await on(await sync())).toBeUndefined();
  });

  it('gives the parent itself when it has the patch already, and fails on a damaged patch', async () => {
    const { origin, mirror, sync, on, commit } = await edited();
    await mirror.push(commit, 'fix');
    origin.git('merge', 'fix');
    origin.commit({ later: '1' });
    const parent = await sync();
    expect(await on(parent)).toBe(parent);
    const damaged = mirror.commit({ parent, patch: Buffer.from('nonsense'), message: 'x', author });
    await expect(damaged).rejects.toThrow('git failed');
  });

  it('makes the first commit of an empty repository', async () => {
    const { origin, mirror, sync } = await mirrored();
    const tree = await mirror.checkout(await sync());
    writeFiles(tree.root, { a: '1' });
    const patch = await tree.changes();
    const commit = (await mirror.commit({ parent: undefined, patch, message: 'Start', author }))!;
    expect(await mirror.patch(undefined, commit)).toEqual(patch);
    expect(await mirror.conventions(undefined)).toEqual({ subjects: [], branches: [] });
    expect(await mirror.push(commit, 'start')).toEqual({ outcome: 'pushed' });
    expect(origin.git('show', 'start:a')).toBe('1');
  });

  it('keeps a commit through the upkeep that a fetch starts', async () => {
    const { origin, mirror, dataDir, sync, commit } = await edited();
    const gitDir = join(dataDir, 'mirrors/github-1.git');
    for (const setting of ['gc.autoPackLimit 1', 'gc.autoDetach false', 'gc.pruneExpire now', 'fetch.unpackLimit 1']) {
      execFileSync('git', ['--git-dir', gitDir, 'config', ...setting.split(' ')]);
    }
    for (const b of ['1', '2']) {
      origin.commit({ b });
      await sync();
    }
    expect(readdirSync(join(gitDir, 'objects/pack')).filter((name) => name.endsWith('.idx'))).toHaveLength(1);
    expect(await mirror.push(commit, 'fix')).toEqual({ outcome: 'pushed' });
  });
});

describe('pushing', () => {
  it('is seen by the next fetch, however old a result that would accept, and can be repeated', async () => {
    const { mirror, commit } = await edited({ large: randomBytes(1_500_000) });
    const tip = async () => (await mirror.fetch(['refs/heads/daiv/año'], { since: 0 }))[0];
    expect(await tip()).toBeUndefined();
    expect(await mirror.push(commit, 'daiv/año')).toEqual({ outcome: 'pushed' });
    expect(await tip()).toBe(commit);
    expect(await mirror.push(commit, 'daiv/año')).toEqual({ outcome: 'pushed' });
  });

  it("is behind a person's push, fetched or not, and leaves it there", async () => {
    const { origin, mirror, commit } = await edited();
    const theirs = origin.commit({ b: '1' });
    expect(await mirror.push(commit, 'main')).toEqual({ outcome: 'behind' });
    expect(await mirror.fetch(['refs/heads/main'], { since: 0 })).toEqual([theirs]);
    expect(await mirror.push(commit, 'main')).toEqual({ outcome: 'behind' });
  });

  it('is behind a push that lands in the middle of it', async () => {
    const { origin, mirror, server, commit } = await edited();
    origin.git('branch', 'fix');
    const theirs = origin.commit({ b: '1' });
    server.intercept = ({ url }) => void (url!.endsWith('/git-receive-pack') && origin.git('branch', '-f', 'fix'));
    expect(await mirror.push(commit, 'fix')).toEqual({ outcome: 'behind' });
    expect(origin.git('rev-parse', 'fix')).toBe(theirs);
  });

  it('sends only the new commit when every branch has moved on', async () => {
    const { origin, mirror, server, commit } = await edited(undefined, { history: randomBytes(200_000) });
    origin.commit({ b: '1' });
    let sent = 0;
    server.intercept = ({ headers }) => {
      sent += Number(headers['content-length'] ?? 0);
    };
    expect(await mirror.push(commit, 'fix')).toEqual({ outcome: 'pushed' });
    expect(sent).toBeLessThan(10_000);
  });

  it("gives a refusal in the remote's words", async () => {
    const { mirror, hook, commit } = await edited();
    hook(`printf 'Resolving deltas: 50%%\\r\\n\\033[31merror: GH006: Protected branch update failed.\\033[0m\\n\\n-----\\n'
      echo '- Changes must be made through a pull request. ${CREDENTIALS.password}'; exit 1`);
    expect(await mirror.push(commit, 'fix')).toEqual({
      outcome: 'refused',
      reason:
        'GH006: Protected branch update failed.\n- Changes must be made through a pull request. [redacted]\npre-receive hook declined',
    });
  });

  it('is refused a name that clashes with a branch', async () => {
    const { mirror, commit } = await edited();
    const reason = expect.stringContaining("'refs/heads/main' exists");
    expect(await mirror.push(commit, 'main/fix')).toEqual({ outcome: 'refused', reason });
  });

  it('asks for credentials each time, explains when they fail, and stops when told', async () => {
    const { mirror, remote, server, commit } = await edited();
    remote.password = 'expired';
    await expect(mirror.push(commit, 'fix')).rejects.toThrow(/refused the bot's credentials/);
    remote.password = CREDENTIALS.password;
    expect(await mirror.push(commit, 'fix')).toEqual({ outcome: 'pushed' });
    const controller = new AbortController();
    server.intercept = () => controller.abort(new Error('Stopped')) ?? true;
    await expect(mirror.push(commit, 'other', { signal: controller.signal })).rejects.toThrow('Stopped');
  });
});

describe('branches', () => {
  it('takes only names that mean one thing', async () => {
    expect(['fix', 'daiv/7-año', 'a+b', 'v1.2', 'a@b', 'a#1'].filter((name) => !isBranchName(name))).toEqual([]);
    const bad = '-f --delete +main a:b HEAD @ refs/heads/x a..b a/ /a a//b .a a/.b a.lock a. a@{1} a* a~1 a^ a\\b';
    const more = ['', 'a b', 'a\n', 'a\0', 'a\x7f', 'f'.repeat(40), 'é'.repeat(200)];
    expect([...bad.split(' '), ...more].filter(isBranchName)).toEqual([]);
    const { mirror, commit } = await edited();
    await expect(mirror.push(commit, '--force')).rejects.toThrow(UserError);
  });

  it('asks the remote for exactly that branch', async () => {
    const { origin, mirror } = await mirrored();
    origin.commit();
    origin.git('branch', 'x/refs/heads/fix');
    origin.git('tag', 'fix');
    expect([await mirror.hasBranch('main'), await mirror.hasBranch('fix')]).toEqual([true, false]);
  });

  it('shows recent subjects without merges, and a spread of branch names', async () => {
    const { origin, mirror, sync } = await mirrored();
    for (let n = 1; n <= 11; n++) origin.git('commit', '--allow-empty', `--message=fix: number ${n}\n\nBody`);
    origin.git('reset', origin.git('commit-tree', 'HEAD^{tree}', '-p', 'HEAD', '-p', 'HEAD~', '-m', 'Merge'));
    const head = await sync();
    const names = Array.from({ length: 100 }, (_, n) => `${n < 80 ? 'deps' : 'feat'}/${n}`);
    writeFiles(origin.dir, Object.fromEntries(names.map((name) => [`.git/refs/heads/${name}`, `${head}\n`])));
    const { subjects, branches } = await mirror.conventions(head);
    expect(subjects).toEqual(Array.from({ length: 10 }, (_, n) => `fix: number ${11 - n}`));
    expect(branches.length).toBeLessThanOrEqual(30);
    expect(branches).toContain('feat/80');
  });
});
