import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Bot, startBot } from '../support/bot.ts';
import { startDaiv, until } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';
import { clientOf, firstLink, keysCommand, urlOf } from './client.ts';

let bot: Bot;
beforeAll(async () => {
  bot = await startBot('github');
});
afterAll(() => bot.close());

async function newKey(name: string) {
  const { stdout, stderr } = await keysCommand(bot, ['create', name, '--dashboard']);
  return { key: stdout, link: /http\S+/.exec(stderr)![0] };
}

test('each start prints a link until somebody has signed in, and a link works once', async () => {
  const unused = await firstLink(bot);
  await bot.stop();
  await bot.start();
  const link = (await until(() => [...bot.log().matchAll(/Dashboard: (\S+)/g)][1]))[1]!;
  expect(link).not.toBe(unused);

  const tries = await Promise.all([clientOf(bot).signIn(link), clientOf(bot).signIn(link)]);
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401]);
  const { setCookie } = tries.find(({ status }) => status === 200)!;
  expect(setCookie).toMatch(/; Path=\/dashboard;.*; HttpOnly; SameSite=Strict$/);

  await bot.stop();
  await bot.start();
  expect((await until(() => [...bot.log().matchAll(/Dashboard: (\S+)/g)][2]))[1]).toBe(`${urlOf(bot)}/dashboard/`);
});

test('a key signs in by its link or its text, and takes its sessions and their streams with it', async () => {
  const { key, link } = await newKey('Ana');
  expect(key).toMatch(/^daiv_dashboard_\w+\n$/);
  const [byLink, byKey] = [clientOf(bot), clientOf(bot)];
  expect((await byLink.signIn(link, { origin: 'https://daiv.example' })).setCookie).toContain('; Secure');
  expect((await byKey.call('POST', '/session', { key })).body).toEqual({ user: 'ana' });
  const chat = await byKey.call('POST', '/chats', { repository: bot.forge.repository({ a: '' }).path, prompt: 'Hi' });
  const stream = await byKey.follow(`/chats/${chat.body.id}/stream`);
  await stream.finished(1);

  await keysCommand(bot, ['revoke', 'ana']);
  await newKey('ana');
  for (const client of [byLink, byKey]) expect((await client.call('GET', '/runs')).status).toBe(401);
  await stream.ended;
});

test('an expired link, an API key and a link used as a session let nobody in', async () => {
  const client = clientOf(bot);
  const { link } = await newKey('late');
  expect((await client.raw('/runs', { headers: { cookie: `daiv_session=${link.split('=')[1]}` } })).status).toBe(401);
  await (bot.database.sql as any).updateTable('sign_ins').set({ expires_at: Date.now() }).execute();
  expect(await client.signIn(link)).toMatchObject({ status: 401, body: { error: expect.stringContaining('expired') } });
  const { stdout: key } = await keysCommand(bot, ['create', 'ci']);
  expect((await client.call('POST', '/session', { key })).status).toBe(401);
});

test("a write needs the app's own header and origin, and signing out ends the session", async () => {
  const client = clientOf(bot);
  const { setCookie } = await client.signIn((await newKey('ben')).link);
  const key = { name: 'forged', kind: 'api' };
  expect((await client.call('POST', '/keys', key, { 'x-requested-with': '' })).status).toBe(403);
  expect((await client.call('POST', '/keys', key, { 'sec-fetch-site': 'same-site' })).status).toBe(403);
  expect(JSON.stringify(await client.get('/keys'))).not.toContain('forged');

  await client.call('DELETE', '/session');
  expect((await client.raw('/keys', { headers: { cookie: setCookie!.split(';')[0]! } })).status).toBe(401);
});

test('with nothing configured, a chat is refused for want of a platform', async () => {
  const server = startDaiv(['serve'], { env: { PORT: '0', DAIV_DATA_DIR: tempDir() } });
  onTestFinished(async () => void (await server.kill()));
  const link = (await server.logged(/Dashboard: (\S+)/))[1]!;
  const client = clientOf({ forge: { webhookUrl: link }, log: () => server.output.stderr });
  await client.signIn(link);
  const { body } = await client.call('POST', '/chats', { repository: 'acme/shop', prompt: 'Hello' });
  expect(body.fields.repository).toMatch(/^Neither GitHub nor GitLab is set up/);
});
