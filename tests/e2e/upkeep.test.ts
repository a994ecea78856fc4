import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createKeys } from '../../src/store/keys.ts';
import { answers, type Bot, promptOf, startBot } from '../support/bot.ts';
import { until } from '../support/cli.ts';
import { lacks, startPostgres } from '../support/servers.ts';

const DAY_MS = 86_400_000;

for (const name of ['SQLite', 'PostgreSQL']) {
  describe.skipIf(name === 'PostgreSQL' && lacks('initdb'))(`upkeep on ${name}`, () => {
    let bot: Bot;
    let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;
    let key: string;
    const scrape = (headers = { authorization: `Bearer ${key}` }) =>
      fetch(new URL('/-/metrics', bot.forge.webhookUrl), { headers });
    const metrics = async () => (await scrape()).text();
    beforeAll(async () => {
      postgres = name === 'PostgreSQL' ? await startPostgres() : undefined;
      bot = await startBot('gitlab', { env: { DATABASE_URL: postgres?.url } });
      key = await createKeys(bot.database).create({ name: 'prometheus', kind: 'api' });
    });
    afterAll(async () => {
      await bot.close();
      await postgres?.close();
    });

    it('reports the queue, outcomes, tokens, cost and cache share, to a key only', async () => {
      const issue = bot.forge.repository({ a: 'a\n' }).issue();
      bot.model.script = () => ({ text: 'Done.', usage: { input: 250, cacheRead: 750, cacheWrite: 0, output: 100 } });
      await bot.say(issue, '@daiv one');
      bot.model.script = () => ({ fail: 'silence' });
      for (const word of ['two', 'three']) await issue.comment(`@daiv ${word}`);
      await until(async () =>
        /daiv_queue_depth\{lane="conversation"\} 1\n.*daiv_runs_running\{lane="conversation"\} 1\n/s.test(
          await metrics(),
        ),
      );
      await bot.say(issue, '/stop');
      expect((await metrics()).split('\n')).toEqual(
        expect.arrayContaining([
          'daiv_runs_total{outcome="successful"} 2',
          'daiv_runs_total{outcome="stopped"} 2',
          'daiv_tokens_total{kind="cache_read"} 750',
          'daiv_tokens_total{kind="output"} 100',
          'daiv_cache_read_ratio 0.75',
          expect.stringMatching(/^daiv_cost_usd_total 0\.00[1-9]/),
          expect.stringMatching(/^daiv_queue_wait_seconds\{quantile="0.99"\} (?!0$)/),
        ]),
      );
      expect((await scrape({ authorization: '' })).status).toBe(401);
    });

    it('deletes idle conversations whole, keeps one that goes on, and still counts their runs', async () => {
      const repo = bot.forge.repository({ a: 'a\n' });
      const [idle, active] = [repo.issue(), repo.issue()];
      bot.model.script = () => 'Done.';
      for (const issue of [idle, active]) await bot.say(issue, '@daiv remember teal');
      await bot.database.sql
        .updateTable('runs')
        .set({ finished_at: Date.now() - 91 * DAY_MS })
        .execute();
      await bot.say(active, '@daiv again');
      const counters = async () => (await metrics()).match(/^daiv_runs_total.*/gm);
      const before = await counters();
      await bot.stop();
      // Files that cannot be tidied hold up nothing else.
      symlinkSync('loop.git', join(bot.dataDir, 'mirrors/loop.git'));
      await bot.start();
      await until(() => bot.log().includes('Deleted 2 conversations'));
      expect(await counters()).toEqual(before);
      for (const issue of [idle, active]) await bot.say(issue, '@daiv which colour?');
      expect(bot.model.calls.slice(-2).map(({ messages }) => messages.length)).toEqual([1, 5]);
      expect(promptOf(bot.model.calls.at(-1))).toContain('teal');
    });
  });
}

it('answers, after downtime, what GitHub could not deliver, and logs the delivery with the run', async () => {
  const bot = await startBot('github');
  onTestFinished(bot.close);
  const issue = bot.forge.repository({ a: 'a\n' }).issue();
  const { delivery } = await issue.comment('@daiv one');
  await bot.idle();
  await until(() =>
    new RegExp(`Answered.* run="[\\w-]+" delivery="${delivery.headers['x-github-delivery']}"`).test(bot.log()),
  );
  await bot.stop();
  await issue.comment('@daiv two').catch(() => {});
  await bot.start();
  await until(() => answers(issue).length === 2);
  await bot.idle();
  expect(answers(issue)).toEqual(['Done.', 'Done.']);
});
