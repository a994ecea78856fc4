import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { answers, type BotOptions, requestOf, startBot } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';

async function start(options?: BotOptions) {
  const bot = await startBot('github', options);
  onTestFinished(bot.close);
  const { sql } = bot.database;
  return {
    bot,
    repo: bot.forge.repository({ 'a.txt': 'a\n' }),
    asked: (count: number) => until(() => bot.model.calls.length >= count),
    unfinished: sql.updateTable('runs').where('finished_at', 'is', null),
    runs: () => sql.selectFrom('runs').selectAll().where('lane', '=', 'conversation').orderBy('seq').execute(),
  };
}

it("a worker with no free slot takes over a dead one's run, and starts no other until it is under its limit", async () => {
  const { bot, repo, asked, unfinished, runs } = await start({ settings: 'limits: { concurrent_runs: 1 }' });
  const [orphan, own, waiting] = [repo.issue(), repo.issue(), repo.issue()];
  const gates = { orphan: gate(), own: gate(), waiting: gate() };
  const nameOf = (call) => /@daiv (\w+)/.exec(requestOf(call))![1]!;
  bot.model.script = (call) => ({ text: 'Done.', after: gates[nameOf(call)].opened });
  await orphan.comment('@daiv orphan');
  await asked(1);
  await bot.stop('SIGKILL');
  const [{ id }] = await runs();
  await unfinished.set({ available_at: Date.now() + 3_600_000 }).execute();
  await bot.start();
  await own.comment('@daiv own');
  await asked(2);
  await waiting.comment('@daiv waiting');
  await unfinished.where('id', '=', id).set({ available_at: 0 }).execute();
  await asked(3);
  gates.own.open();
  await until(() => answers(own).length > 0);
  await own.comment('/help');
  await until(() => answers(own).length > 1);
  expect((await runs()).at(-1)).toMatchObject({ status: 'waiting', started_at: null });
  gates.orphan.open();
  gates.waiting.open();
  await bot.idle();
  expect(bot.model.calls.map(nameOf)).toEqual(['orphan', 'own', 'orphan', 'waiting']);
});

it('a worker whose machine was paused keeps its own runs, which count no crash', async () => {
  const leap = `const { now } = Date;
    process.on('SIGUSR2', () => { Date.now = () => now() + 60_000; });`;
  const NODE_OPTIONS = `--require ${join(tempDir({ 'leap.cjs': leap }), 'leap.cjs')}`;
  const { bot, repo, asked, runs } = await start({ env: { NODE_OPTIONS } });
  const { open, opened } = gate();
  bot.model.script = () => ({ text: 'Done.', after: opened });
  await repo.issue().comment('@daiv work');
  await asked(1);
  process.kill(bot.processes[0]!.pid, 'SIGUSR2');
  await until(async () => (await runs())[0]!.available_at > Date.now() + 60_000);
  open();
  await bot.idle();
  expect([(await runs())[0]!.crashes, bot.model.calls.length]).toEqual([0, 1]);
});

it('a stopped run ends without waiting for its turn or for a slot', async () => {
  const { bot, repo, asked, runs } = await start({ settings: 'limits: { concurrent_runs: 1 }' });
  const issue = repo.issue();
  bot.model.script = () => ({ fail: 'silence' });
  for (const body of ['@daiv one', '/clear', '@daiv two']) await issue.comment(body);
  await asked(1);
  await until(async () => (await runs()).length === 3);
  await bot.database.sql.updateTable('runs').set({ stopped_by: 'someone' }).where('started_at', 'is', null).execute();
  await until(async () => (await runs())[2]!.finished_at);
  expect(answers(issue)).toEqual(['Stopped, as asked.']);
  expect(await runs()).toMatchObject([
    { status: 'running' },
    { status: 'waiting' },
    { status: 'stopped', started_at: null },
  ]);
});

const GAVE_UP = /^\*\*The bot gave up.*403.*\n\nDone\.$/s;

it.each([
  ['is posted after a day of outage', 503, 4, ['Done.'], /^Done\.$/],
  ['is posted after an outage that shows as plain 500s', 500, 8, ['Done.'], /^Done\.$/],
  ['that alone draws a 500 gives way to a notice', 500, 4, [expect.stringMatching(/500.*dashboard/s)], /gave up/],
  ['that is refused for an hour gives way to a notice', 403, 1, [expect.stringMatching(/403.*dashboard/s)], GAVE_UP],
  ['stays readable when the notice is refused too', 403, 2, [], GAVE_UP],
])('an answer %s', async (_, status, times, posted, stored) => {
  const { bot, repo, asked, unfinished, runs } = await start();
  const issue = repo.issue();
  bot.model.script = () => ({ fail: 'silence' });
  await issue.comment('@daiv work');
  await asked(1);
  await bot.stop();
  await unfinished.set({ retries: 300 }).execute();
  bot.model.script = () => 'Done.';
  bot.forge.failNext(/POST .*\/comments$/, status, { times });
  await bot.start();
  await until(async () => (await runs()).some(({ retries, finished_at }) => retries > 300 || finished_at));
  await unfinished.set({ available_at: 0 }).execute();
  await bot.idle();
  expect(answers(issue)).toEqual(posted);
  expect(JSON.parse((await runs())[0]!.answer!).text).toMatch(stored);
});
