import { createHmac, generateKeyPairSync } from 'node:crypto';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { UserError } from '../../src/base/errors.ts';
import { siteAddress } from '../../src/config/platforms.ts';
import { apiUrl } from '../../src/forge/github/client.ts';
import { adapterFor, CHANGE, connect, INLINE, POST_COMMENT } from './connect.ts';

const MINT = /access_tokens$/;

async function withSigner() {
  const connected = await connect('github');
  const secret = connected.fake.env.CODEBASE_GITHUB_WEBHOOK_SECRET;
  const signed = (event: string, body: string, headers = {}) =>
    connected.forge.receive(
      {
        'x-github-event': event,
        'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`,
        ...headers,
      },
      Buffer.from(body),
    );
  return { ...connected, signed };
}

test.each([
  ['https://github.com', 'https://api.github.com'],
  ['https://acme.ghe.com', 'https://api.acme.ghe.com'],
  ['https://git.example.com:8443', 'https://git.example.com:8443/api/v3'],
])('the API of %s is at %s, and either address may be given', (url, api) => {
  expect([apiUrl(url), siteAddress.parse(api), siteAddress.parse(url)]).toEqual([api, url, url]);
});

describe('webhooks', () => {
  test('the signature covers every byte', async () => {
    const { forge, repo } = await connect('github');
    const { headers, body } = (await repo.issue().comment('a')).delivery;
    expect(forge.receive(headers, Buffer.concat([body, Buffer.from(' ')]))).toEqual({ outcome: 'unverified' });
  });

  test('a form-encoded payload reads like JSON', async () => {
    const { repo, say, signed } = await withSigner();
    const { event, delivery } = await say(repo.issue(), '1 + 1 & 100% é');
    const form = new URLSearchParams({ payload: delivery.body.toString() }).toString();
    const received = signed('issue_comment', form, { 'content-type': 'application/x-www-form-urlencoded' });
    expect(received).toEqual({ outcome: 'event', event });
  });

  test('a ping is ignored, and a bad payload is told what is wrong', async () => {
    const { signed } = await withSigner();
    expect(signed('ping', '{"zen":"Hello"}').outcome).toBe('ignored');
    expect(signed('issue_comment', '{')).toEqual({ outcome: 'malformed', reason: expect.stringMatching(/not JSON/) });
    expect(signed('issue_comment', '{"action":"created"}').reason).toMatch(/repository: .*expected object/);
    expect(signed('', '{}').reason).toMatch(/X-GitHub-Event/);
  });

  test('an inline comment carries its hunk; a removed line and a whole file are told apart', async () => {
    const { repo, say, signed } = await withSigner();
    const { event, delivery } = await say(repo.request(CHANGE), 'Why?', INLINE);
    expect(event.comment.anchor.hunk).toBe('@@ -1,3 +1,3 @@\n one\n-two\n+2');
    const payload = JSON.parse(delivery.body.toString());
    const anchorWith = (fields) =>
      signed('pull_request_review_comment', JSON.stringify({ ...payload, comment: { ...payload.comment, ...fields } }))
        .event.comment.anchor;
    expect(anchorWith({ side: 'LEFT' })).toMatchObject({ side: 'old', line: 2 });
    expect(anchorWith({ subject_type: 'file', line: 1 })).toMatchObject({ line: null });
  });

  test("a review's text is a comment, which gets a reaction and an answer; a review without text is ignored", async () => {
    const { fake, repo, say, receive } = await connect('github');
    const request = repo.request(CHANGE);
    expect(receive(await request.comment('', { review: true })).outcome).toBe('ignored');
    const { event, remote, comment } = await say(request, '@daiv fix these', { review: true });
    expect(await remote.discussion(event.subject)).toEqual([event.comment]);
    await remote.acknowledge(event);
    await remote.reply(event, { key: 'k', text: 'Done.' });
    expect(comment.reactions).toEqual(['eyes']);
    expect(request.botComments()).toHaveLength(1);
    fake.setRole(fake.botName, 'read');
    await expect(remote.acknowledge(event)).rejects.toThrow(UserError);
  });
});

describe('an App', () => {
  test('has one token a repository, good for that repository alone', async () => {
    const { fake, forge, repo, say, count } = await connect('github');
    const other = fake.repository({});
    const { event } = await say(repo.issue());
    const [first, second] = await Promise.all([1, 2].map(() => forge.open(event.repository).remote()));
    expect([second.password, count(MINT)]).toEqual([first.password, 1]);

    const read = async ({ path }) =>
      (await fetch(`${fake.url}/api/v3/repos/${path}`, { headers: { authorization: `token ${first.password}` } }))
        .status;
    expect([await read(repo), await read(other)]).toEqual([200, 404]);
    expect(fake.violations.splice(0)).toHaveLength(1);
  });

  test('replaces a token before it expires', async () => {
    const { repo, say, count } = await connect('github');
    const { remote } = await say(repo.issue());
    const { password } = await remote.remote();
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    vi.setSystemTime(Date.now() + 45 * 60_000);
    expect((await remote.remote()).password).toBe(password);
    vi.setSystemTime(Date.now() + 10 * 60_000);
    const [renewed] = await Promise.all([remote.remote(), remote.remote()]);
    expect(renewed.password).not.toBe(password);
    expect(count(MINT)).toBe(2);
  });

  test('replaces a token that was revoked, and waits for a new one to be accepted', async () => {
    const { fake, repo, say, count } = await connect('github');
    const issue = repo.issue();
    const { event, remote } = await say(issue);
    await remote.acknowledge(event);
    fake.expireTokens();
    fake.failNext(POST_COMMENT, 401, { times: 2 });
    await remote.reply(event, { key: 'k', text: 'Hello' });
    expect([issue.botComments().length, count(MINT)]).toEqual([1, 2]);
  });

  test('finds its installation when the webhook names none', async () => {
    const { forge, repo, say } = await connect('github');
    const { event, comment } = await say(repo.issue());
    await forge.open({ ...event.repository, installationId: undefined }).acknowledge(event);
    expect(comment.reactions).toEqual(['eyes']);
  });

  test("one installation's rate limit does not hold up another", async () => {
    const { fake, repo, say, count } = await connect('github');
    const limited = await say(repo.issue());
    const free = await say(fake.repository({}, { name: 'other/tools' }).issue());
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(Math.ceil(Date.now() / 1000) + 3000) };
    fake.failNext(POST_COMMENT, 403, { headers });
    const answer = { key: 'k', text: 'Hello' };
    await expect(limited.remote.reply(limited.event, answer)).rejects.toThrow(/rate limit.*Try again after/);
    await expect(limited.remote.reply(limited.event, answer)).rejects.toThrow(/rate limit/);
    await free.remote.reply(free.event, answer);
    expect(count(POST_COMMENT)).toBe(2);
  });

  test.each([
    ['on one line', (pem) => pem.replaceAll('\n', '\\n')],
    ['with Windows line ends', (pem) => pem.replaceAll('\n', '\r\n')],
  ])('reads its key %s', async (_name, save) => {
    const { env } = (await connect('github')).fake;
    const forge = adapterFor({ ...env, CODEBASE_GITHUB_PRIVATE_KEY: save(env.CODEBASE_GITHUB_PRIVATE_KEY) });
    expect(await forge.self()).toEqual({ id: 17, username: 'daiv-bot', isBot: true });
  });

  test("names the fix for half a key, another App's key and a wrong id", async () => {
    const { env, violations } = (await connect('github')).fake;
    const self = async (changes) => adapterFor({ ...env, ...changes }).self();
    const another = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
      type: 'pkcs1',
      format: 'pem',
    });
    await expect(self({ CODEBASE_GITHUB_PRIVATE_KEY: '-----BEGIN RSA PRIVATE KEY-----' })).rejects.toThrow(
      /whole text/,
    );
    await expect(self({ CODEBASE_GITHUB_PRIVATE_KEY: another })).rejects.toThrow(/401.*a current key of the App/);
    await expect(self({ CODEBASE_GITHUB_APP_ID: '1' })).rejects.toThrow(/Check CODEBASE_GITHUB_APP_ID/);
    expect(violations.splice(0)).toHaveLength(2);
  });

  test('names the permission that it lacks', async () => {
    const { fake, repo, say } = await connect('github');
    const { event, remote } = await say(repo.issue());
    fake.setRole(fake.botName, 'read');
    await expect(remote.reply(event, { key: 'k', text: 'Hello' })).rejects.toThrow(/issues=write.*App's settings/);
  });
});

describe('a token', () => {
  test('that has expired, or cannot see the repository, is named', async () => {
    const { fake, repo, say } = await connect('github', { auth: 'token' });
    const { event, remote } = await say(repo.issue());
    fake.setRole(fake.botName, 'none');
    await expect(remote.canWrite(event.comment.author)).rejects.toThrow(/CODEBASE_GITHUB_TOKEN can reach/);
    fake.expireTokens();
    await expect(remote.acknowledge(event)).rejects.toThrow(/CODEBASE_GITHUB_TOKEN is wrong or has expired/);
  });

  test("does not give a writer's rights to an earlier owner of the name", async () => {
    const { repo, say } = await connect('github', { auth: 'token' });
    const { remote } = await say(repo.issue());
    expect(await remote.canWrite({ id: 999, username: 'maintainer', isBot: false })).toBe(false);
  });
});
