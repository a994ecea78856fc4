import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { mirrored } from '../support/git.ts';
import { tempDir, writeFiles } from '../support/temp.ts';
import { toolsAt } from '../tools/call.ts';

const contents = (root: string) =>
  Object.fromEntries(
    readdirSync(root, { recursive: true, encoding: 'utf8' }).map((path) => [
      path,
      statSync(join(root, path)).isFile() ? readFileSync(join(root, path), 'utf8') : null,
    ]),
  );

it('reuses a released tree, and rewrites only what differs', async () => {
  const { origin, mirror, sync } = await mirrored();
  origin.commit({ same: '1', changed: '1', 'gone/x': '1' });
  const first = await mirror.checkout(await sync());
  const written = statSync(join(first.root, 'same')).mtimeMs;
  await first.release();
  rmSync(join(origin.dir, 'gone'), { recursive: true });
  origin.commit({ changed: '2', gone: 'now a file' });
  const second = await mirror.checkout(await sync());
  expect(second.root).toBe(first.root);
  expect(contents(second.root)).toEqual({ same: '1', changed: '2', gone: 'now a file' });
  expect(statSync(join(second.root, 'same')).mtimeMs).toBe(written);
  await second.release();
  expect(contents((await mirror.checkout(undefined)).root)).toEqual({});
});

it('leaves nothing of the last run', async () => {
  const { origin, mirror, sync, logged } = await mirrored();
  origin.commit({ '.gitignore': 'ignored\n', 'a/é': '1', 'b/c/y': '2', 'd/z': '3', edited: 'abc', run: '' });
  origin.git('update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},module`);
  origin.git('commit', '--message=Add a submodule');
  const commit = await sync();
  const { root, release } = await mirror.checkout(commit);
  const clean = contents(root);
  const outside = tempDir();
  writeFiles(root, { edited: 'xyz', 'ignored/x': '', 'a/.git/config': '', '.git': '', 'module/x': '', 'new/ñ': '' });
  execFileSync('mkfifo', [join(root, 'a/pipe')]);
  chmodSync(join(root, 'run'), 0o755);
  rmSync(join(root, 'd/z'));
  renameSync(join(root, 'b'), join(outside, 'b'));
  symlinkSync(join(outside, 'b'), join(root, 'b'));
  await release();

  expect((await mirror.checkout(commit)).root).toBe(root);
  expect(contents(root)).toEqual(clean);
  expect(statSync(join(root, 'run')).mode & 0o111).toBe(0);
  expect(existsSync(join(outside, 'b/c/y'))).toBe(true);
  expect(logged).toEqual([]);
});

it('holds the committed bytes, whatever .gitattributes asks for', async () => {
  const { origin, mirror, sync } = await mirrored();
  origin.commit({ a: '$Id$\n' });
  writeFiles(origin.dir, { '.gitattributes': 'a text eol=crlf ident filter=lfs\n' });
  origin.git('add', '.gitattributes');
  origin.git('commit', '--message=Add attributes');
  expect(contents((await mirror.checkout(await sync())).root).a).toBe('$Id$\n');
});

it('never gives one tree to two runs, even after a second release', async () => {
  const { mirror, open } = await mirrored();
  const early = await mirror.checkout(undefined);
  await early.release();
  const trees = await Promise.all([mirror, mirror, open(), open()].map((each) => each.checkout(undefined)));
  await early.release();
  trees.push(await mirror.checkout(undefined));
  expect(new Set(trees.map(({ root }) => root)).size).toBe(5);
});

it("respects another process's tree, and takes it over once that process is killed", async () => {
  const { origin, mirror, dataDir, sync } = await mirrored();
  origin.commit({ a: '1' });
  const commit = await sync();
  const script = `
    const jiti = require('jiti').createJiti(process.cwd() + '/');
    (async () => {
      const { createGit } = await jiti.import('./src/workspace/git.ts');
      const { createMirrors } = await jiti.import('./src/workspace/mirrors.ts');
      const [dataDir, commit] = process.argv.slice(1);
      const git = createGit({ env: process.env, dataDir });
      const mirror = createMirrors({ git, dataDir }).open('github-1');
      const { root } = await mirror.checkout(commit);
      // The lock must outlast this process's own attempt on it, and a garbage collection.
      await (await mirror.checkout(commit)).release();
      setTimeout(() => { gc(); setTimeout(() => process.stdout.write(root), 20); }, 20);
      process.stdin.resume();
    })();`;
  const worker = spawn(process.execPath, ['--expose-gc', '-e', script, dataDir, commit]);
  onTestFinished(() => void worker.kill());
  const root = String((await once(worker.stdout, 'data'))[0]);
  expect((await mirror.checkout(commit)).root).not.toBe(root);

  writeFiles(root, { a: 'half written', '../.git/index.lock': '' });
  worker.kill('SIGKILL');
  await once(worker, 'exit');
  expect((await mirror.checkout(commit)).root).toBe(root);
  expect(contents(root)).toEqual({ a: '1' });
});

it('lets a search find what is tracked though ignored, whatever lies around the data folder', async () => {
  const { origin, mirror, dataDir, sync } = await mirrored();
  writeFiles(dataDir, { '.gitignore': '*\n', '.git/HEAD': '' });
  origin.commit({ '.gitignore': 'dist\n', 'dist/kept.js': 'needle', 'a.js': 'needle' });
  const { root } = await mirror.checkout(await sync());
  writeFiles(root, { 'dist/built.js': 'needle', 'new.js': 'needle' });
  expect(await toolsAt(root).glob({ pattern: '*.js' })).toBe('a.js\ndist/kept.js\nnew.js');
});
