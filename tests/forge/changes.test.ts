import { execFile } from 'node:child_process';
import { devNull } from 'node:os';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { remoteEnv } from '../../src/workspace/remote.ts';
import { type Files, tempDir, writeFiles } from '../support/temp.ts';
import { CHANGE, connect, SECRET } from './connect.ts';

const NEW = { source: 'fix/a+b', target: 'main', title: 'Fix it', description: 'Why.\n\nCloses #7', draft: false };
const CREATE = /^POST .*\/(pulls|merge_requests)$/;

async function start(platform: 'github' | 'gitlab', options = {}) {
  const connected = await connect(platform);
  const repo = connected.fake.repository({ 'app.ts': 'one\n' }, options);
  repo.commit(CHANGE.files, { branch: NEW.source });
  const remote = connected.forge.open((await connected.forge.findRepository(repo.path))!);
  return { ...connected, repo, remote, requests: remote.requests };
}

/** A clone in which the bot commits and pushes. */
async function cloned({ forge, remote }: Awaited<ReturnType<typeof start>>) {
  const [dir, origin, { name, email }] = [tempDir(), await remote.remote(), await forge.committer()];
  const git = (args: string[], access = origin) =>
    promisify(execFile)('git', ['-c', `user.name=${name}`, '-c', `user.email=${email}`, ...args], {
      cwd: dir,
      env: {
        PATH: process.env.PATH,
        GIT_CONFIG_GLOBAL: devNull,
        GIT_TERMINAL_PROMPT: '0',
        ...remoteEnv(access, { env: {}, caBundle: undefined, stallSeconds: 30 }),
      },
    });
  await git(['clone', '--branch', NEW.source, origin.url, '.']);
  return {
    git,
    async commit(files: Files) {
      writeFiles(dir, files);
      await git(['add', '--all']);
      await git(['commit', '--message=Change it\n\nBecause.']);
    },
  };
}

describe.each(['github', 'gitlab'] as const)('changing code on %s', (platform) => {
  test('a repository is found by its path, and anything else is not', async () => {
    const { forge, repo, say } = await connect(platform);
    expect(await forge.findRepository(repo.path)).toEqual((await say(repo.issue())).event.repository);
    for (const path of ['acme/missing', String(repo.id), '', 'acme/..', '../user', `${repo.path}?x`]) {
      expect(await forge.findRepository(path)).toBeUndefined();
    }
  });

  test('a request is opened once, leaves draft, and is found by its branch until it is closed', async () => {
    const { repo, requests } = await start(platform);
    repo.request({ ...CHANGE, branch: NEW.source, fork: true });
    expect(await requests.from(NEW.source)).toBeUndefined();

    const opened = await requests.ensure({ ...NEW, draft: true });
    const [, request] = repo.requests();
    expect(opened).toMatchObject({ url: request.url, reference: platform === 'github' ? '#2' : '!2', draft: true });
    expect(opened.subject).toMatchObject({ kind: 'request', number: 2, authorId: 17, description: NEW.description });
    expect(await requests.ensure({ ...NEW, title: 'Another' })).toEqual(opened);

    for (const _ of [1, 2]) await requests.ready(2);
    expect(request).toMatchObject({ title: 'Fix it', draft: false, sourceBranch: NEW.source, targetBranch: 'main' });
    await request.close();
    expect(await requests.from(NEW.source)).toBeUndefined();
  });

  test('a request leaves draft with new words, which are filtered', async () => {
    const { repo, requests } = await start(platform);
    const { subject } = await requests.ensure({ ...NEW, draft: true });
    await requests.ready(subject.number, { title: `Done ${SECRET}`, description: `All of it. ${SECRET}` });
    expect(repo.requests()).toMatchObject([
      { title: 'Done [redacted]', description: expect.stringContaining('All of it. [redacted]'), draft: false },
    ]);
  });

  test('a lost answer or a race opens one request', async () => {
    const { fake, repo, requests } = await start(platform);
    fake.failNext(CREATE, 502, { afterEffect: true });
    const [first, second] = await Promise.all([requests.ensure(NEW), requests.ensure(NEW)]);
    expect([first, repo.requests().length]).toEqual([second, 1]);
  });

  test('title and description are filtered, and the closing line survives an open fence', async () => {
    const { repo, requests } = await start(platform);
    const title = `Bump @types/node\nfor @all ${SECRET} ${'@_'.repeat(200)}`;
    await requests.ensure({
      ...NEW,
      title,
      description: `/merge\n${SECRET}\n\n\`\`\`js\nopen\n\nCloses #7`,
      draft: true,
    });
    const [request] = repo.requests();
    expect(request.title).toContain('Bump `@types/node` for `@all` [redacted]');
    expect(request.description).toMatch(/^\\?\/merge\n\[redacted\]\n\n```js\nopen\n```\n\nCloses #7$/);
  });

  test('a description of 90,000 characters continues in a comment, and still closes the issue', async () => {
    const { repo, requests } = await start(platform);
    await requests.ensure({ ...NEW, description: `${'word '.repeat(18_000)}\n\nCloses #7` });
    const [request] = repo.requests();
    expect(request.description).toMatch(/Continued in a comment._\n\nCloses #7$/);
    expect(`${request.description} ${request.botComments()[0].body}`.match(/word/g)).toHaveLength(18_000);
  });

  test("a closing line in an example stays an example's", async () => {
    const { repo, requests } = await start(platform);
    const description = 'Write:\n\n```\nCloses #3\n```';
    await requests.ensure({ ...NEW, description });
    expect(repo.requests()[0].description).toBe(description);
  });

  test("the bot's push moves its request, under its own name", async () => {
    const started = await start(platform);
    const { repo, requests } = started;
    await requests.ensure(NEW);
    const { git, commit } = await cloned(started);
    await commit({ 'new.txt': 'new\n' });
    await git(['push']);
    const identity = {
      github: { author: 'daiv-bot[bot]', email: '17+daiv-bot[bot]@users.noreply.127.0.0.1' },
      gitlab: { author: 'daiv-bot', email: 'project_1_bot_7f3a@noreply.gitlab.invalid' },
    }[platform];
    const sha = repo.requests()[0].head;
    expect(repo.log(NEW.source)[0]).toEqual({ sha, ...identity, message: 'Change it\n\nBecause.', files: ['new.txt'] });
    expect([repo.read(NEW.source, 'new.txt'), repo.read('main', 'new.txt')]).toEqual(['new\n', undefined]);
  });

  test('the fake refuses a protected branch, and counts a forced push or one to main as a violation', async () => {
    const started = await start(platform);
    const { git, commit } = await cloned(started);
    await commit({ 'new.txt': 'new\n' });
    started.repo.protect('release');
    await expect(git(['push', 'origin', 'HEAD:refs/heads/release'])).rejects.toThrow(
      platform === 'github' ? /GH006.*\(protected branch hook declined\)/s : /not allowed to push.*hook declined/s,
    );
    expect(started.repo.branches()).toEqual([NEW.source, 'main']);
    await git(['push', '--force', 'origin', `HEAD~2:${NEW.source}`, 'HEAD:main']);
    expect(started.fake.violations.splice(0)).toEqual([
      `Force-pushed or deleted ${NEW.source}`,
      'Pushed to the default branch',
    ]);
  });
});

test('a GitHub App token that ends between the edit and the push is minted anew', async () => {
  const started = await start('github');
  const { git, commit } = await cloned(started);
  await commit({ 'new.txt': 'new\n' });
  started.fake.expireTokens();
  await expect(git(['push'], await started.remote.remote())).rejects.toThrow(/Username/);
  await git(['push'], await started.remote.remote({ renew: true }));
  expect(started.repo.read(NEW.source, 'new.txt')).toBe('new\n');
});

test('the fake GitHub refuses a workflow file without the permission', async () => {
  const started = await start('github');
  const { git, commit } = await cloned(started);
  started.fake.withhold('workflows');
  await commit({ '.github/workflows/ci.yml': 'on: push\n' });
  await expect(git(['push'])).rejects.toThrow(
    'update workflow `.github/workflows/ci.yml` without `workflows` permission',
  );
});

test('a GitHub plan without drafts gets an ordinary request', async () => {
  const { requests } = await start('github', { hasDrafts: false });
  expect(await requests.ensure({ ...NEW, draft: true })).toMatchObject({ draft: false });
});

test('GitLab is asked again while it does not see a pushed branch, but not about a missing target', async () => {
  const { repo, requests, count } = await start('gitlab');
  await expect(requests.ensure({ ...NEW, target: 'gone' })).rejects.toThrow(/target_branch.*does not exist/);
  repo.lagBranches(2);
  expect(await requests.ensure({ ...NEW, title: 'Draft: mode' })).toMatchObject({ reference: '!1', draft: false });
  expect(count(CREATE)).toBe(4);
});
