import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { MAIN_SESSION } from '../../src/agent/events.ts';
import { openStore } from '../../src/store/store.ts';
import { answers, type Bot, startBot } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { echo, play, write } from '../support/plays.ts';
import { lacks, startPostgres } from '../support/servers.ts';
import { type Client, clientOf, firstLink } from './client.ts';

const SECRET = 'scripted-anthropic-key';

for (const [database, platform] of [
  ['SQLite', 'github'],
  ['PostgreSQL', 'gitlab'],
] as const) {
  describe.skipIf(database === 'PostgreSQL' && lacks('postgres'))(`a separate worker, on ${database}`, () => {
    let bot: Bot;
    let client: Client;
    let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;
    beforeAll(async () => {
      postgres = database === 'PostgreSQL' ? await startPostgres() : undefined;
      bot = await startBot(platform, { workers: 1, env: { DATABASE_URL: postgres?.url } });
      client = clientOf(bot);
      await client.signIn(await firstLink(bot));
    });
    afterEach(() => expect(bot.reset()).toEqual([]));
    afterAll(async () => {
      await bot.close();
      await postgres?.close();
    });

    async function chat(prompt: string, more = {}) {
      const repo = bot.forge.repository({ 'a.txt': 'one\n' });
      const { id } = (await client.call('POST', '/chats', { repository: repo.path, prompt, ...more })).body;
      const say = (prompt: string) => client.call('POST', `/chats/${id}/messages`, { prompt });
      return { repo, id, say, stream: await client.follow(`/chats/${id}/stream`) };
    }

    test('a chat holds its changes from turn to turn, shows them, and opens a request with them', async () => {
      const read = { calls: [{ name: 'read_file', input: { path: 'b.txt' } }] };
      bot.model.script = play([write('b.txt', 'two\n'), 'Written.', read, echo]);
      const { id, say, stream } = await chat('Add b', { model: 'opus', thinkingLevel: 'high' });
      await stream.finished(1);
      expect(bot.model.calls[0]).toMatchObject({ model: 'claude-opus-5-5', effort: 'high' });
      await say('Read it');
      const [, second] = await stream.finished(2);
      expect(second).toMatchObject({ holds: true, answer: { text: expect.stringContaining('two') } });
      expect(await client.get(`/runs/${second.id}/changes`)).toEqual([
        { path: 'b.txt', oldPath: 'b.txt', additions: 1, deletions: 0, diff: { text: '@@ -0,0 +1 @@\n+two' } },
      ]);
      expect(await (await client.raw(`/runs/${second.id}/patch`)).text()).toMatch(/^diff --git a\/b.txt.*\+two\n$/s);

      await client.call('POST', `/chats/${id}/publish`, {});
      const [, , published] = await stream.finished(3);
      expect(published).toMatchObject({ role: 'publish', status: 'successful', holds: false });
      expect(published.requestUrl).toContain(bot.forge.url);
    });

    test('a stream goes on from Last-Event-ID, and hides secrets', async () => {
      const slow = gate();
      bot.model.script = play([
        { calls: [{ name: 'ls', input: { path: '.' } }] },
        () => slow.opened.then(() => SECRET),
      ]);
      const { id, stream } = await chat(`Is ${SECRET} right?`);
      await until(() => stream.seen.entries.some(({ type }) => type === 'result'));
      const [before, lastId] = [[...stream.seen.entries], stream.seen.id];
      slow.open();
      await stream.finished(1);

      const again = await client.follow(`/chats/${id}/stream`, { 'last-event-id': `${lastId}` });
      const [run] = await again.finished(1);
      expect([...before, ...again.seen.entries]).toEqual(stream.seen.entries);
      expect(run).toMatchObject({ prompt: 'Is [redacted] right?', answer: { text: '[redacted]' } });
      expect(stream.seen.text).not.toContain(SECRET);
    });

    test('a draft streams by whole words, and is gone once its reply is stored', async () => {
      const { id, stream } = await chat('Hello');
      const [{ id: first }] = await stream.finished(1);
      // This test plays the worker, to send a secret in two pieces.
      const store = await openStore({ dataDir: bot.dataDir, url: postgres?.url, log: memoryLog().log });
      const run = { ...(await store.runs.get(first))!, lease: 'ours' };
      const row = bot.database.sql.updateTable('runs').where('id', '=', first);
      await row.set({ status: 'running', lease: 'ours', finished_at: null, available_at: 2 ** 50 }).execute();
      const journal = store.events.journal(run);
      const { seen } = await client.follow(`/chats/${id}/stream`);
      const transcript = await store.events.transcript(run.thread);

      journal.write({ type: 'text', session: MAIN_SESSION, delta: `The key is ${SECRET.slice(0, 12)}` });
      await until(() => seen.drafts.length === 1);
      journal.write({ type: 'text', session: MAIN_SESSION, delta: `${SECRET.slice(12)} today` });
      await until(() => seen.drafts.length === 2);
      expect(seen.drafts).toEqual(['The key is ', 'The key is [redacted] ']);
      expect(await store.events.transcript(run.thread)).toEqual(transcript);
      expect((await store.events.ofRun(first)).map(({ type }) => type)).not.toContain('text');

      journal.write({ type: 'reply', session: MAIN_SESSION, message: { role: 'assistant', text: 'x', calls: [] } });
      await journal.flush();
      expect(await store.events.draft(first)).toBe('');
      await store.runs.finish(run, 'successful');
      await store.close();
    });

    test('a reader misses no event of several writers to one thread', async () => {
      const store = await openStore({ dataDir: bot.dataDir, url: postgres?.url, log: memoryLog().log });
      const { stream, say } = await chat('/help');
      for (let count = 0; count < 5; count++) await say('/help');
      const ids = (await stream.finished(6)).map(({ id }) => id);
      await bot.database.sql.updateTable('runs').set({ lease: 'ours' }).where('id', 'in', ids).execute();
      const runs = await Promise.all(ids.map(async (id) => ({ ...(await store.runs.get(id))!, lease: 'ours' })));
      let isWriting = true;
      const writing = Promise.all(
        runs.map(async (run) => {
          const journal = store.events.journal(run);
          for (let line = 0; line < 40; line++) {
            journal.write({ type: 'status', session: run.id, line: `${line}` });
            await journal.flush();
          }
        }),
      ).finally(() => {
        isWriting = false;
      });
      const seen: number[] = [];
      const look = async () =>
        seen.push(...(await store.events.after(runs[0]!, seen.at(-1) ?? 0, 1000)).map(({ seq }) => seq));
      while (isWriting) await look().then(() => sleep(0));
      await writing.then(look);
      expect(seen.length).toBe(240);
      await store.close();
    });

    test('a long run arrives in pages, and the last says so even when it is full', async () => {
      const [{ id }] = await (await chat('/help')).stream.finished(1);
      const { thread } = await bot.database.sql
        .selectFrom('runs')
        .select('thread')
        .where('id', '=', id)
        .executeTakeFirstOrThrow();
      const row = { run_id: id, thread, session: 'main', type: 'status', body: '{"line":"x"}', at: 0 };
      await bot.database.sql.insertInto('events').values(Array(2000).fill(row)).execute();
      const { seen } = await client.follow(`/runs/${id}/stream`);
      await until(() => seen.entries.length === 2000);
      expect(seen.isPartial).toBe(false);
    });

    test('runs are listed with their cost and filtered; refused triggers are not; a failed one is retried once', async () => {
      const repo = bot.forge.repository({ 'a.txt': '' });
      const issue = repo.issue({ title: 'Broken' });
      const usage = { input: 100_000, cacheRead: 300_000, output: 0 };
      const explore = { calls: [{ name: 'agent__explore', input: { prompt: 'Look' } }] };
      bot.model.script = play([explore, { text: 'Seen.', usage }, { text: 'No.', stop: 'refusal' }, 'Mended.']);
      await bot.say(issue, '@daiv look', { author: 'stranger' });
      await bot.say(issue, '@daiv look');

      const { key } = (await client.get('/repositories')).find(({ name }: any) => name === repo.path);
      const list = async (query = '') => (await client.get(`/runs?repository=${key}${query}`)).runs;
      const [failed, ...others] = await list();
      expect(others).toEqual([]);
      expect(failed).toMatchObject({ status: 'failed', title: '@daiv look', subject: { title: 'Broken' } });
      expect(failed.subject.url).toMatch(new RegExp(`^${bot.forge.url}/${repo.path}/(-/)?issues/${issue.number}$`));
      expect(failed.spending.costUsd).toBeCloseTo(0.23, 1);
      const { rows } = await client.get('/spend');
      expect(rows.find(({ agent }: any) => agent === 'explore')).toMatchObject({
        promptTokens: 400_000,
        cachedTokens: 300_000,
        costUsd: expect.closeTo(0.23),
      });

      expect(failed.mayRetry).toBe(true);
      const { body: retry } = await client.call('POST', `/runs/${failed.id}/retry`);
      expect((await list()).at(-1)).toMatchObject({ id: failed.id, mayRetry: false, retriedAs: retry.id });
      expect((await client.call('POST', `/runs/${failed.id}/retry`)).status).toBe(409);
      await bot.idle();
      expect(answers(issue).at(-1)).toBe('Mended.');
      const counts = ['&source=issue', '&status=failed', '&source=chat', `&before=${failed.seq}`].map(list);
      expect((await Promise.all(counts)).map(({ length }) => length)).toEqual([2, 1, 0, 0]);
    });

    test('a saved model applies to the next run, and of two saves at once neither is lost', async () => {
      const { version } = await client.get('/settings');
      const saves = [{ 'agent.model': 'anthropic:claude-opus-5-5' }, { 'agent.thinking_level': 'low' }];
      await Promise.all(saves.map((changes) => client.save(changes, version)));
      await (await chat('Hello')).stream.finished(1);
      expect(bot.model.calls[0]).toMatchObject({ model: 'claude-opus-5-5', effort: 'low' });
    });

    test('a chat that cannot work is refused, with the field', async () => {
      const good = { repository: bot.forge.repository({ a: '' }).path, prompt: 'Hi' };
      for (const [field, value] of Object.entries({ repository: 'no/such', ref: 'nope', model: 'x:y', prompt: ' ' })) {
        const { status, body } = await client.call('POST', '/chats', { ...good, [field]: value });
        expect([status, Object.keys(body.fields)]).toEqual([422, [field]]);
      }
      expect((await client.call('GET', '/runs/%00')).status).toBe(404);
    });
  });
}
