import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { createEvents } from '../../src/store/events.ts';
import { answers, type Bot, requestOf, startBot } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import { lacks, startPostgres, startRedis } from '../support/servers.ts';

const SET_UPS = [
  { name: 'SQLite and the queue in process', platform: 'github', external: false },
  { name: 'PostgreSQL, Redis and two workers', platform: 'gitlab', external: true },
] as const;

for (const { name, platform, external } of SET_UPS) {
  describe.skipIf(external && lacks('initdb', 'redis-server'))(name, () => {
    let bot: Bot;
    let servers: { url: string; close(): Promise<void> }[] = [];
    const newIssue = () => bot.forge.repository({ 'a.txt': 'a\0b\n' }).issue();
    const asked = (count: number) => until(() => bot.model.calls.length >= count);
    const never = new Promise<string>(() => {});
    const delegate = { calls: [{ name: 'agent__explore', input: { prompt: 'Look.' } }] };

    beforeAll(async () => {
      if (external) servers = await Promise.all([startPostgres(), startRedis()]);
      const env = { DATABASE_URL: servers[0]?.url, REDIS_URL: servers[1]?.url };
      bot = await startBot(platform, { env, workers: external ? 2 : 0, settings: 'limits: { concurrent_runs: 2 }' });
    });
    afterEach(() => expect(bot.reset()).toEqual([]));
    afterAll(async () => {
      await bot.close();
      await Promise.all(servers.map((server) => server.close()));
    });

    it('answers requests that arrive during a run, each in its turn', async () => {
      const issue = newIssue();
      const { open, opened } = gate();
      bot.model.script = (call) => ({ text: `Re ${/@daiv (\w+)/.exec(requestOf(call))![1]}`, after: opened });
      for (const word of ['one', 'two', 'three']) await issue.comment(`@daiv ${word}`);
      await until(() => issue.comments.every(({ reactions }) => reactions.includes('eyes')));
      await asked(1);
      expect(bot.model.calls).toHaveLength(1);
      open();
      await bot.idle();
      expect(answers(issue)).toEqual(['Re one', 'Re two', 'Re three']);
      expect(bot.model.calls.map(({ messages }) => messages.length)).toEqual([1, 3, 5]);
    });

    it('runs threads side by side up to the limit, and answers commands while every slot is taken', async () => {
      const slots = external ? 4 : 2;
      const issues = Array.from({ length: slots + 1 }, newIssue);
      const { open, opened } = gate();
      bot.model.script = () => ({ text: 'Done.', after: opened });
      for (const issue of issues) await issue.comment('@daiv work');
      await asked(slots);
      for (const command of ['/agents', '/help']) await issues[0]!.comment(command);
      await until(() => answers(issues[0]!).length === 2);
      expect(bot.model.calls).toHaveLength(slots);
      open();
      await bot.idle();
      expect(issues.map((issue) => answers(issue).at(-1))).toEqual(issues.map(() => 'Done.'));
    });

    it('stops a run, its subagent and the run behind it, and each gets one answer', async () => {
      const issue = newIssue();
      bot.model.script = ({ tools }) => (tools.length > 4 ? delegate : never);
      await issue.comment('@daiv one');
      await asked(2);
      await issue.comment('@daiv two');
      expect(await bot.say(issue, '/stop')).toEqual(expect.arrayContaining(['Stopping 2 runs.', 'Stopped, as asked.']));
      expect(answers(issue)).toHaveLength(3);
      expect(bot.model.calls.map(({ signal }) => signal.aborted)).toEqual([false, true]);
      expect(await bot.say(issue, '/stop')).toEqual(['Nothing is running here.']);
      bot.model.script = () => 'Done.';
      expect(await bot.say(issue, '@daiv three')).toEqual(['Done.']);
    });

    it.each(['/stop', '@daiv stop'])(
      'lets whoever started a run %s it without a fetch, which may be failing',
      async (stop) => {
        const issue = newIssue();
        bot.model.script = () => never;
        await issue.comment('@daiv one');
        await asked(1);
        const before = bot.forge.requests.length;
        expect(await bot.say(issue, stop)).toContain('Stopping 1 run.');
        expect(JSON.stringify(bot.forge.requests.slice(before))).not.toContain('git-upload-pack');
      },
    );

    it('stores each step as it happens, nested by subsession, with any character intact', async () => {
      const issue = newIssue();
      const { open, opened } = gate();
      bot.model.script = ({ tools, results }) =>
        tools.length === 4 ? 'NUL \0 and 🙂.' : results[0] ? { text: 'Done.', after: opened } : delegate;
      await issue.comment('@daiv look');
      await asked(3);
      const { id } = await bot.database.sql
        .selectFrom('runs')
        .select('id')
        .orderBy('seq', 'desc')
        .executeTakeFirstOrThrow();
      const events = await createEvents(bot.database).ofRun(id);
      open();
      expect(events.map(({ session, type }) => `${session === 'main' ? '' : '>'}${type}`).join(' ')).toBe(
        'started prompt usage reply >started >prompt >usage >reply >finished result',
      );
      expect(events.at(-1)).toMatchObject({ result: { text: 'NUL \0 and 🙂.' } });
      await bot.idle();
    });

    it.each(['SIGTERM', 'SIGKILL'] as const)(
      'continues after %s from the last stored step, and answers once',
      async (signal) => {
        const issue = newIssue();
        bot.model.script = ({ results }) => (results[0] ? never : { calls: [{ name: 'ls', input: { path: '.' } }] });
        await issue.comment('@daiv work');
        await asked(2);
        await bot.stop(signal);
        // Stands in for the wait until the dead worker's lease runs out.
        if (signal === 'SIGKILL') await bot.database.sql.updateTable('runs').set({ available_at: 0 }).execute();
        bot.model.script = () => 'Done.';
        await bot.start();
        await bot.idle();
        expect(answers(issue)).toEqual(['Done.']);
        expect(bot.model.calls).toHaveLength(3);
        expect(bot.model.calls[2]!.messages).toEqual(bot.model.calls[1]!.messages);
      },
    );

    it('gives up, with an answer, on a run that three workers died on', async () => {
      const issue = newIssue();
      bot.model.script = () => never;
      await issue.comment('@daiv work');
      await asked(1);
      await bot.stop('SIGKILL');
      await bot.database.sql
        .updateTable('runs')
        .set({ available_at: 0, crashes: 2 })
        .where('finished_at', 'is', null)
        .execute();
      await bot.start();
      await bot.idle();
      expect(answers(issue)).toEqual([expect.stringContaining('The worker died 3 times')]);
    });

    it('posts nothing from a worker whose run was taken over', async () => {
      const issue = newIssue();
      const { open, opened } = gate();
      bot.model.script = () => (bot.model.calls.length === 1 ? { text: 'Stale.', after: opened } : 'Fresh.');
      await issue.comment('@daiv work');
      await asked(1);
      await bot.database.sql
        .updateTable('runs')
        .set({ lease: 'another', available_at: Date.now() + 500 })
        .where('finished_at', 'is', null)
        .execute();
      open();
      await bot.idle();
      expect(answers(issue)).toEqual(['Fresh.']);
    });

    if (external) {
      it('wakes workers through Redis, and loses nothing without it', async () => {
        const { Redis } = await import('ioredis');
        const redis = new Redis(servers[1]!.url);
        const completed = async () =>
          (await redis.xrange('daiv:triage:events', '-', '+')).filter(([, fields]) => fields.includes('completed'))
            .length;
        const before = await completed();
        await bot.say(newIssue(), '/help');
        await until(async () => (await completed()) > before);
        redis.disconnect();
        await servers[1]!.close();
        expect(await bot.say(newIssue(), '@daiv hello')).toEqual(['Done.']);
      });

      it('refuses a webhook that it cannot store', async () => {
        await servers[0]!.close();
        expect((await newIssue().comment('@daiv hello')).status).toBe(503);
      });
    }
  });
}
