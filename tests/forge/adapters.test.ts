import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { devNull } from 'node:os';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { UserError } from '../../src/base/errors.ts';
import { answerKeyOf } from '../../src/forge/marker.ts';
import { tempDir } from '../support/temp.ts';
import { adapterFor, CHANGE, connect, INLINE, POST_COMMENT, SECRET } from './connect.ts';

async function git(cwd: string, { username, password }, ...args: string[]) {
  const env = {
    PATH: process.env.PATH,
    GIT_CONFIG_GLOBAL: devNull,
    GIT_TERMINAL_PROMPT: '0',
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'http.extraHeader',
    GIT_CONFIG_VALUE_0: `Authorization: Basic ${btoa(`${username}:${password}`)}`,
  };
  return (await promisify(execFile)('git', args, { cwd, env })).stdout;
}

describe.each([
  ['a GitHub App', 'github', { auth: 'app' }],
  ['a GitHub token', 'github', { auth: 'token' }],
  ['GitLab', 'gitlab', {}],
] as const)('%s', (_name, platform, options) => {
  const start = () => connect(platform, options);

  describe('webhooks', () => {
    test('a comment becomes a plain event, without a request', async () => {
      const { fake, repo, say } = await start();
      const issue = repo.issue({ title: 'Café', description: 'Broken', author: 'reader', labels: ['bug'], number: 7 });
      const { event } = await say(issue, 'naïve 🙂');
      expect(event).toMatchObject({
        repository: { platform, id: repo.id, path: repo.path, defaultBranch: 'main', isPublic: false },
        subject: { kind: 'issue', number: 7, title: 'Café', description: 'Broken', authorId: 13, labels: ['bug'] },
        comment: { author: { id: 11, username: 'maintainer', isBot: false }, body: 'naïve 🙂', internal: false },
      });
      expect(JSON.parse(JSON.stringify(event))).toStrictEqual(event);
      expect(fake.requests).toEqual([]);
    });

    test('comments on a request, inline ones with their anchor', async () => {
      const { repo, say } = await start();
      const request = repo.request(CHANGE);
      expect((await say(request)).event.subject).toMatchObject({ kind: 'request', description: '' });
      const first = await say(request, 'Why?', INLINE);
      const second = await say(request, 'Well?', { replyTo: first.comment });
      expect(first.event.comment.anchor).toMatchObject({ path: 'app.ts', line: 2, side: 'new' });
      expect(second.event.comment.threadId).toBe(first.comment.threadId);
    });

    test('an empty public repository, and a deleted author', async () => {
      const { fake, say } = await start();
      const { event, remote } = await say(fake.repository({}, { isPublic: true }).issue({ author: 'ghost' }), 'Hi', {
        author: 'ghost',
      });
      expect(event.repository).toMatchObject({ defaultBranch: 'main', isPublic: true });
      expect(event.comment.author).toBeNull();
      expect(await remote.authorOf(event.subject)).toBeNull();
    });

    test('edits and removed labels are ignored', async () => {
      const { repo, receive } = await start();
      const request = repo.request(CHANGE);
      const issue = repo.issue();
      const sent = [
        await issue.edit((await issue.comment('a')).comment, '@daiv b'),
        await request.edit((await request.comment('a', INLINE)).comment, '@daiv b'),
        await issue.unlabel('daiv'),
        await request.unlabel('daiv'),
      ];
      expect(sent.map((each) => receive(each).outcome)).toEqual(Array(4).fill('ignored'));
    });

    test('a wrong, missing or unset secret is unverified', async () => {
      const { fake, forge, repo } = await start();
      const { headers, body } = (await repo.issue().comment('a')).delivery;
      const withSecret = (secret: string) =>
        adapterFor({ ...fake.env, [`CODEBASE_${platform.toUpperCase()}_WEBHOOK_SECRET`]: secret });
      expect(withSecret('another').receive(headers, body)).toEqual({ outcome: 'unverified' });
      expect(withSecret('').receive({ ...headers, 'x-gitlab-token': '' }, body)).toEqual({ outcome: 'unverified' });
      expect(forge.receive({}, Buffer.from('not even JSON'))).toEqual({ outcome: 'unverified' });
    });

    test("the bot's own reply comes back under its own id", async () => {
      const { fake, forge, repo, say } = await start();
      const { event, remote } = await say(repo.issue());
      const received = [];
      const server = createServer(async (request, response) => {
        received.push(forge.receive(request.headers, await buffer(request)));
        response.writeHead(204).end();
      });
      await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
      onTestFinished(() => void server.close());
      fake.webhookUrl = `http://127.0.0.1:${server.address().port}/`;

      await remote.reply(event, { key: 'k', text: 'Hello' });
      await fake.settled();
      const { id, username } = await forge.self();
      expect(username).toBe(fake.botName);
      expect(received).toMatchObject([{ event: { comment: { author: { id, username } } } }]);
    });
  });

  describe('reading', () => {
    test('self() keeps a success and not a failure', async () => {
      const { fake, forge } = await start();
      fake.failNext(/^GET/, 401);
      await expect(forge.self()).rejects.toThrow(/401.*CODEBASE_/);
      await Promise.all([forge.self(), forge.self()]);
      const before = fake.requests.length;
      expect(await forge.self()).toMatchObject({ id: 17 });
      expect(fake.requests).toHaveLength(before);
    });

    test('only people with write access can write, in a public repository too', async () => {
      const { fake, say } = await start();
      const issue = fake.repository({}, { isPublic: true }).issue();
      const verdicts = {};
      for (const author of ['maintainer', 'developer', 'reader', 'stranger', 'other-bot']) {
        const { event, remote } = await say(issue, 'Hi', { author });
        verdicts[author] = await remote.canWrite(event.comment.author);
      }
      expect(verdicts).toEqual({
        maintainer: true,
        developer: true,
        reader: false,
        stranger: false,
        'other-bot': false,
      });
      expect(await (await say(issue)).remote.canWrite({ id: 15, username: 'ghost', isBot: false })).toBe(false);
    });

    test("names the subject's author", async () => {
      const { repo, say } = await start();
      const { event, remote } = await say(repo.issue({ author: 'other-bot' }));
      expect(await remote.authorOf(event.subject)).toEqual({ id: 16, username: 'other-bot', isBot: true });
    });

    test('the discussion is whole and in order across pages, with the ids of the webhooks', async () => {
      const { repo, say } = await start();
      const request = repo.request(CHANGE);
      const first = await say(request, 'first', INLINE);
      const said = [first];
      for (let index = 0; index < 205; index++) said.push(await say(request, `comment ${index}`));
      said.push(await say(request, 'last', { replyTo: first.comment, author: 'ghost' }));
      expect(await first.remote.discussion(first.event.subject)).toEqual(said.map(({ event }) => event.comment));
    });

    test("git reaches a fork's head by its ref, and cannot with another password or push to that ref", async () => {
      const { fake, repo, say } = await start();
      const own = repo.request({ ...CHANGE, branch: 'fix/two' });
      const fork = repo.request({ files: { 'new.txt': 'forked' }, fork: true, branch: 'main', author: 'stranger' });
      const { remote } = await say(own);
      expect(await remote.branches(own.number)).toMatchObject({ sourceBranch: 'fix/two', fromFork: false });
      const { headRef, ...branches } = await remote.branches(fork.number);
      expect(branches).toEqual({
        sourceBranch: 'main',
        targetBranch: 'main',
        fromFork: true,
        headCommit: fork.head,
        draft: false,
        open: true,
      });

      const origin = await remote.remote();
      expect(origin.url).toBe(`${fake.url}/${repo.path}.git`);
      const dir = tempDir();
      await git(dir, origin, 'init');
      await git(dir, origin, 'fetch', origin.url, `${headRef}:refs/heads/theirs`);
      expect(await git(dir, origin, 'show', 'theirs:new.txt')).toBe('forked');
      await git(dir, origin, 'push', origin.url, 'theirs:refs/heads/copy');
      await expect(git(dir, origin, 'push', origin.url, `+theirs~:${headRef}`)).rejects.toThrow(/hidden ref/);
      await expect(git(dir, { ...origin, password: 'wrong' }, 'ls-remote', origin.url)).rejects.toThrow(/Username/);
    });

    test('a read is repeated after a 502 or a dropped connection', async () => {
      const { fake, repo, say } = await start();
      const { event, remote } = await say(repo.issue());
      fake.failNext(/^GET .*(comments|discussions)$/, 502);
      fake.failNext(/^GET .*(comments|discussions)$/, 0);
      expect(await remote.discussion(event.subject)).toEqual([event.comment]);
    });
  });

  describe('writing', () => {
    test('reacts once, however often it is asked, and not to a comment that is gone', async () => {
      const { repo, say } = await start();
      const request = repo.request(CHANGE);
      for (const { event, remote, comment } of [
        await say(repo.issue()),
        await say(request),
        await say(request, 'a', INLINE),
      ]) {
        await remote.acknowledge(event);
        await remote.acknowledge(event);
        expect(comment.reactions).toEqual(['eyes']);
      }
      const { event, remote, comment } = await say(request);
      request.remove(comment);
      await remote.acknowledge(event);
      expect(comment.reactions).toEqual([]);
    });

    test('reacts to an issue or a request itself where there is no comment', async () => {
      const { repo, say } = await start();
      for (const subject of [repo.issue(), repo.request(CHANGE)]) {
        const { event, remote } = await say(subject);
        await remote.acknowledge({ subject: event.subject });
        expect(subject.reactions).toEqual(['eyes']);
      }
    });

    test('replies on the issue, on the request and in the inline thread', async () => {
      const { repo, say } = await start();
      const [issue, request] = [repo.issue(), repo.request(CHANGE)];
      const first = await say(request, 'Why?', INLINE);
      const asked = [
        [issue, await say(issue)],
        [request, await say(request)],
        [request, await say(request, 'Well?', { replyTo: first.comment })],
      ];
      for (const [subject, { event, remote, comment }] of asked) {
        await remote.reply(event, { key: `run-${comment.id}`, text: 'Because.' });
        const { body, threadId, inline } = subject.botComments().at(-1);
        expect([threadId, inline, answerKeyOf(body)]).toEqual([comment.threadId, comment.inline, `run-${comment.id}`]);
      }
    });

    test('replies on the request when the thread was deleted', async () => {
      const { repo, say } = await start();
      const request = repo.request(CHANGE);
      const { event, remote, comment } = await say(request, 'Why?', INLINE);
      request.remove(comment);
      await remote.reply(event, { key: 'k', text: 'Because.' });
      expect(request.comments).toMatchObject([{ body: expect.stringContaining('Because.'), internal: false }]);
    });

    test('90,000 characters with a quick action and a secret: all readable, nothing run or leaked', async () => {
      const { repo, say } = await start();
      const issue = repo.issue();
      const { event, remote } = await say(issue);
      const lines = Array.from({ length: 1500 }, (_, index) => `line ${index} `.padEnd(59, 'x'));
      await remote.reply(event, { key: 'k', text: `/close\n\n${SECRET}\n\n${lines.join('\n')}\n/merge` });
      const posted = issue.botComments().map(({ body }) => body);
      expect(posted).toHaveLength(2);
      expect(posted.join('\n').match(/^line .*/gm)).toEqual(lines);
      expect(posted[0]).toMatch(/\/close\n\n\[redacted\]/);
    });

    test.each([
      [502, true, 1],
      [0, true, 1],
      [500, false, 2],
      [429, false, 2],
    ])('after status %i (took effect: %s) there is one comment', async (status, afterEffect, posts) => {
      const { fake, repo, say, count } = await start();
      const request = repo.request(CHANGE);
      const { event, remote } = await say(request, 'Why?', INLINE);
      fake.failNext(POST_COMMENT, status, { afterEffect });
      await remote.reply(event, { key: 'k', text: 'Once.' });
      expect(request.botComments()).toHaveLength(1);
      expect(count(POST_COMMENT)).toBe(posts);
    });

    test('does not post again when it cannot look', async () => {
      const { fake, repo, say, count } = await start();
      const { event, remote } = await say(repo.issue());
      fake.failNext(POST_COMMENT, 502, { afterEffect: true });
      fake.failNext(/^GET .*(comments|discussions)$/, 403);
      await expect(remote.reply(event, { key: 'k', text: 'Once.' })).rejects.toThrow(UserError);
      expect(count(POST_COMMENT)).toBe(1);
    });

    test("mayExist posts only the missing parts, and ignores a marker in a person's comment", async () => {
      const { repo, say } = await start();
      const issue = repo.issue();
      const { event, remote } = await say(issue);
      const answer = { key: 'run:1', text: 'word '.repeat(20_000), mayExist: true };
      await remote.reply(event, answer);
      const whole = issue.botComments();
      issue.remove(whole[1]);
      await issue.comment(whole[1].body, { author: 'stranger' });
      await remote.reply(event, answer);
      await remote.reply(event, { ...answer, text: answer.text.repeat(2) });
      expect(issue.botComments().map(({ body }) => body)).toEqual(whole.map(({ body }) => body));
    });
  });
});
