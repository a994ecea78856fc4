import { existsSync, readdirSync, readFileSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { localGit } from '../../src/workspace/git.ts';
import { removeUnused } from '../../src/workspace/retention.ts';
import { mirrored } from '../support/git.ts';

const git = localGit(process.env);
const GIT_FILES = /^(HEAD|FETCH_HEAD|config|info|logs|objects|refs|packed-refs)$/;
const daysAgo = (count: number) => new Date(Date.now() - count * 86_400_000);

it('removes unused trees, then their mirror, and never one that is in use', async () => {
  const { origin, mirror, dataDir, sync } = await mirrored();
  origin.commit({ a: '1' });
  const commit = await sync();
  const [used, idle] = [await mirror.checkout(commit), await mirror.checkout(commit)];
  await idle.release();
  const later = Date.now() + 1000;
  await removeUnused(git, dataDir, { trees: 0, mirrors: 0 });
  expect(existsSync(idle.root)).toBe(true);
  await removeUnused(git, dataDir, { trees: later, mirrors: later });
  expect([existsSync(idle.root), (await used.changes()).length]).toEqual([false, 0]);
  await used.release();
  await removeUnused(git, dataDir, { trees: later, mirrors: later });
  expect(readdirSync(join(dataDir, 'mirrors')).filter((name) => name.endsWith('.git'))).toEqual([]);
  expect(readFileSync(join((await mirror.checkout(await sync())).root, 'a'), 'utf8')).toBe('1');
});

it.each(['loose', 'packed'])('drops the %s branches that nobody asks for, with their commits', async (form) => {
  const { origin, mirror, dataDir, sync } = await mirrored();
  const kept = origin.commit({ a: '1' });
  origin.git('checkout', '--quiet', '-b', 'old');
  const dropped = origin.commit({ a: '2' });
  const refs = ['refs/heads/main', 'refs/heads/old'];
  await mirror.fetch(refs, { since: 0 });
  const GIT_DIR = join(dataDir, 'mirrors/github-1.git');
  if (form === 'packed') await git.run(['pack-refs', '--all'], { env: { GIT_DIR } });
  await removeUnused(git, dataDir, { trees: 0, mirrors: 0 });
  const has = (commit: string) => git.run(['cat-file', '-e', commit], { env: { GIT_DIR } }).then(Boolean, () => false);
  async function tidyAfter(days: number) {
    for (const name of readdirSync(GIT_DIR, { recursive: true, encoding: 'utf8' }))
      utimesSync(join(GIT_DIR, name), daysAgo(days), daysAgo(days));
    await sync();
    await removeUnused(git, dataDir, { trees: 0, mirrors: daysAgo(30).getTime() });
    return [await has(kept), await has(dropped)];
  }
  expect(await tidyAfter(45)).toEqual([true, true]);
  expect(await tidyAfter(61)).toEqual([true, false]);
  expect(await mirror.fetch(refs, { since: Date.now() + 1 })).toEqual([kept, dropped]);
  expect(await has(dropped)).toBe(true);
});

it("keeps a mirror that only git has written to, and the newer of a ref's two forms", async () => {
  const { origin, dataDir, server, sync } = await mirrored();
  origin.commit({ a: '1' });
  await sync();
  const GIT_DIR = join(dataDir, 'mirrors/github-1.git');
  await git.run(['pack-refs', '--all'], { env: { GIT_DIR } });
  const commit = origin.commit({ a: '2' });
  await sync();
  for (const name of readdirSync(GIT_DIR)) if (!GIT_FILES.test(name)) rmSync(join(GIT_DIR, name));
  await removeUnused(git, dataDir, { trees: 0, mirrors: daysAgo(30).getTime() });
  expect(existsSync(GIT_DIR)).toBe(true);
  expect([await sync(), server.fetches]).toEqual([commit, 2]);
});
