import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createKeys } from '../../src/store/keys.ts';
import { holder, urlOf } from '../api/support.ts';
import { workspace } from '../external/support.ts';
import { everything, isRunning } from '../mcp/support.ts';
import { calling } from '../support/agent.ts';
import { answers, type Bot, promptOf, requestOf, startBot, subagentFile } from '../support/bot.ts';
import { startDaiv, until } from '../support/cli.ts';
import type { Script } from '../support/model/index.ts';
import { echo, play, toolNames, write } from '../support/plays.ts';
import { tempDir } from '../support/temp.ts';

// A server, a worker, a bridge and the agent behind it, each a process of its own.

const SETTINGS = {
  agents: {
    researcher: {
      description: 'Researches.',
      instructions: 'You research.',
      grants: { tools: ['read_file'], servers: ['demo'], devices: ['laptop'] },
    },
  },
  mcp_servers: {
    coder: { device: 'laptop', repositories: ['acme/shop*'] },
    demo: { device: 'laptop', tools: ['echo'] },
    unlisted: { device: 'laptop', server: 'coder' },
    researcher: { device: 'laptop', server: 'coder', repositories: ['acme/shop*'] },
    away: { device: 'phone', repositories: ['acme/shop*'] },
  },
  limits: { detach_seconds: 0.2, concurrent_runs: 1 },
};

let bot: Bot;
let bridge: ReturnType<typeof startDaiv>;
const place = workspace();

/** The bridge's way to the server, wherever that listens now. */
const sockets = new Set<Socket>();
const cable = createServer((near) => {
  const far = connect(Number(new URL(urlOf(bot)).port), '127.0.0.1');
  for (const socket of [near, far]) sockets.add(socket.on('error', () => near.destroy()));
  near.pipe(far).pipe(near);
});

const DAIV_CONFIG = join(tempDir({ 'daiv.yml': JSON.stringify(SETTINGS) }), 'daiv.yml');
let processes: ReturnType<typeof startDaiv>[] = [];
const stop = (signal?: NodeJS.Signals) => Promise.all(processes.map((each) => each.kill(signal)));

async function start() {
  const env = { ...bot.forge.env, ...bot.model.env('anthropic'), PORT: '0', DAIV_DATA_DIR: bot.dataDir, DAIV_CONFIG };
  const [server, worker] = [startDaiv(['serve', '--no-worker'], { env }), startDaiv(['worker'], { env })];
  processes = [server, worker];
  const [[, url]] = await Promise.all([server.logged(/Listening on (\S+)/), worker.logged(/Worker started/)]);
  bot.forge.webhookUrl = `${url}/api/codebase/callbacks/github`;
}

beforeAll(async () => {
  // One process makes the database, as two cannot do side by side on SQLite.
  bot = await startBot('github');
  await bot.stop();
  await start();
  await once(cable.listen(0, '127.0.0.1'), 'listening');
  const coder = place.overStdio('--title', 'Codex (backend)', '--description', 'Handles the backend.');
  const dir = tempDir({ 'bridge.yml': JSON.stringify({ mcp_servers: { coder, demo: everything } }) });
  const env = {
    DAIV_BRIDGE_URL: `http://127.0.0.1:${(cable.address() as AddressInfo).port}`,
    DAIV_BRIDGE_KEY: await createKeys(bot.database).create({ name: 'laptop', kind: 'device' }),
  };
  bridge = startDaiv(['bridge', '--config', join(dir, 'bridge.yml')], { env });
  await bridge.logged(/Connected as/);
});
afterEach(() => {
  for (const file of ['finish', 'pids', 'starts']) rmSync(join(place.dir, file), { force: true });
  expect(bot.reset()).toEqual([]);
});
afterAll(async () => {
  await bridge.kill();
  cable.close();
  await stop();
  await bot.close();
});

const newRepo = (files = {}, options = {}) => bot.forge.repository({ 'a.txt': 'alpha\n', ...files }, options);
const finish = () => place.write({ finish: '' });
const handOver = calling('agent__coder', { prompt: 'wait' });
const lateResult: Script = (call) => `Late: ${call.messages.at(-1)!.parts.at(-2)!.split('\n')[1]}`;

/** A job whose own turn has ended, and whose task is at work. */
async function detachedJob(firstSteps: Parameters<typeof play>[0] = []) {
  const api = await holder(bot);
  bot.model.script = play([...firstSteps, handOver, 'Under way.', lateResult]);
  const job = await api.start(newRepo().path, 'Have the coder do it.');
  const pids = await place.pids();
  const own = bot.database.sql.selectFrom('runs').select('finished_at').where('id', '=', job.job_id);
  await until(async () => (await own.executeTakeFirstOrThrow()).finished_at);
  const task = async () => (await api.read(job, '/tree')).turns[0].subsessions[0];
  async function report(line: string) {
    place.write({ '.status': `${line}\n` });
    await until(async () => (await task()).progress.at(-1)?.line === line);
  }
  return { api, job, pids, task, report };
}

test('one conversation uses all three kinds, and each reads back as briefing, progress, result', async () => {
  const briefings = { 'general-purpose': 'List the files.', researcher: 'Read a.txt.', coder: 'wait' };
  const calls = Object.entries(briefings).map(([name, prompt]) => ({ name: `agent__${name}`, input: { prompt } }));
  const main = play([{ calls }, 'Two are done, and one is under way.', lateResult]);
  const scripts: Record<string, Script> = {
    'List the files.': play([calling('ls', { path: '.' }), 'One file.']),
    'Read a.txt.': play([calling('read_file', { path: 'a.txt' }), 'It says alpha.']),
  };
  bot.model.script = (call) => (scripts[call.messages[0]!.text] ?? main)(call);
  const api = await holder(bot);
  const job = await api.start(newRepo().path, 'Use all three.');
  await place.pids();
  for (const line of ['Reading', 'Testing']) {
    place.write({ '.status': `${line}\n` });
    await until(async () => JSON.stringify(await api.read(job, '/tree')).includes(line));
  }
  await until(async () => (await api.read(job, '/tree')).turns[0].main.result);
  expect(await api.read(job)).toMatchObject({ status: 'RUNNING', result: null, finished_at: null });
  finish();
  expect(await api.ended(job)).toMatchObject({ status: 'SUCCESSFUL', result: 'Late: finished' });

  const { turns, usage } = await api.read(job, '/tree');
  const answered = (text: string) => ({ status: 'answered', text });
  expect(turns[0].subsessions.sort((a: any, b: any) => a.agent.localeCompare(b.agent))).toMatchObject([
    {
      ...{ agent: 'coder', model: 'Codex (backend)', external: true, briefing: 'wait' },
      progress: [{ line: 'Reading' }, { line: 'Testing' }],
      result: answered('finished\n'),
    },
    {
      ...{ agent: 'general-purpose', external: false, briefing: 'List the files.' },
      progress: [{ name: 'ls', result: { text: expect.stringContaining('a.txt') } }],
      result: answered('One file.'),
    },
    {
      ...{ agent: 'researcher', external: false, briefing: 'Read a.txt.' },
      progress: [{ name: 'read_file', result: { text: expect.stringContaining('alpha') } }],
      result: answered('It says alpha.'),
    },
  ]);
  expect(turns).toMatchObject([{}, { main: { result: answered('Late: finished') }, subsessions: [] }]);
  expect(usage.cost_usd).toBeCloseTo(turns[0].usage.cost_usd + turns[1].usage.cost_usd, 10);
  expect(turns[1].usage.cost_usd).toBeGreaterThan(0);
  expect(promptOf(bot.model.calls.at(-1))).toMatch(/One file\..*It says alpha\..*finished/s);
  expect(promptOf(bot.model.calls.at(-1))).not.toMatch(/Reading|Testing/);
});

test.each(['general-purpose', 'researcher'])("%s uses a device's tools", async (name) => {
  const main = play([calling(`agent__${name}`, { prompt: 'Echo.' }), echo]);
  const helper = play([calling('mcp__demo__echo', { message: 'from afar' }), echo]);
  bot.model.script = (call) => (call.messages[0]!.text === 'Echo.' ? helper : main)(call);
  expect(await bot.say(newRepo().issue(), '@daiv go')).toEqual([expect.stringMatching(/^Echo: from afar/)]);
});

test('a long task frees the only slot, a second is told that it is busy, and the result comes to the same issue', async () => {
  const [issue, other] = [newRepo().issue(), newRepo().issue()];
  const comes = (subject: typeof issue, text: string) =>
    until(() => answers(subject).some((each) => each.includes(text)));
  bot.model.script = (call) => {
    if (call.results[0]) return `Told: ${call.results[0]}`;
    return requestOf(call).includes('background task') ? lateResult(call) : handOver;
  };
  await issue.comment('@daiv have the coder do it');
  await comes(issue, 'goes on in the background');
  await place.pids();
  await other.comment('@daiv me too');
  await comes(other, 'busy with another task');
  finish();
  await bot.idle();
  expect(answers(issue)).toEqual([expect.stringContaining('`coder` (external): running'), 'Late: finished']);
  expect(place.starts()).toBe(1);
});

test.each(['SIGTERM', 'SIGKILL'] as const)(
  'the result arrives after a restart by %s, with no second start',
  async (signal) => {
    const { api, job, task, report } = await detachedJob();
    await report(`Before ${signal}`);
    await stop(signal);
    // Stands in for the wait until the dead worker's lease runs out.
    if (signal === 'SIGKILL') await bot.database.sql.updateTable('runs').set({ available_at: 0 }).execute();
    await start();
    await report(`After ${signal}`);
    finish();
    expect(await api.ended(job)).toMatchObject({ status: 'SUCCESSFUL', result: 'Late: finished' });
    expect((await task()).progress).toMatchObject([{ line: `Before ${signal}` }, { line: `After ${signal}` }]);
    expect([place.starts(), bot.model.calls.length]).toEqual([1, 3]);
  },
);

test("a task outlives a dropped connection, and the job's result keeps an earlier turn's patch", async () => {
  const { api, job, report } = await detachedJob([write('.github/workflows/ci.yml', 'on: push\n')]);
  await report('Halfway');
  for (const socket of sockets) socket.destroy();
  finish();
  expect((await api.ended(job)).result).toMatch(/^Late: finished\n\n## From an earlier turn.*\+on: push/s);
  expect(place.starts()).toBe(1);
});

test('/stop kills the agent and its child, and no result follows', async () => {
  const issue = newRepo().issue();
  bot.model.script = play([handOver, 'Under way.']);
  await issue.comment('@daiv have the coder do it');
  const pids = await place.pids();
  await until(() => answers(issue).length === 1);
  expect(await bot.say(issue, '/stop')).toEqual(['Stopping 1 run.']);
  expect(pids.filter(isRunning)).toEqual([]);
  expect(bot.model.calls).toHaveLength(2);
});

test('stopping a job kills its task, which is no job of its own', async () => {
  const { api, job, pids, task } = await detachedJob();
  expect((await api.send(`/api/jobs/${(await task()).id}`)).status).toBe(404);
  await api.send(`/api/jobs/${job.job_id}/stop`, '');
  expect(await api.ended(job)).toMatchObject({ status: 'FAILED', error: 'Stopped, as asked.' });
  expect(pids.filter(isRunning)).toEqual([]);
  expect((await task()).result).toEqual({ status: 'cancelled' });
});

test('a task that a later turn starts just after the stop is stopped too', async () => {
  const { api, job } = await detachedJob();
  bot.model.script = async () => {
    rmSync(join(place.dir, 'finish'), { force: true });
    await api.send(`/api/jobs/${job.job_id}/stop`, '');
    return handOver;
  };
  finish();
  expect(await api.ended(job)).toMatchObject({ status: 'FAILED', error: 'Stopped, as asked.' });
});

test('only a repository that is named for it has the agent, and never in a plan', async () => {
  bot.model.script = (call) => (call.results[0] ? echo(call) : calling('agent__unlisted', { prompt: 'wait' }));
  const agentsOffered = () => toolNames(bot.model.calls.splice(0)[0]).filter((name) => name.startsWith('agent__'));
  const internal = ['agent__general-purpose', 'agent__explore', 'agent__researcher'];

  expect(await bot.say(newRepo().issue(), '@daiv go')).toEqual([expect.stringContaining('You have no tool called')]);
  expect(bot.model.calls[0]!.tools.at(-1)).toMatchObject({ name: 'agent__coder', description: 'Handles the backend.' });
  expect(agentsOffered()).toEqual([...internal, 'agent__coder']);
  for (const options of [{ name: 'other' }, { isPublic: true }]) {
    await bot.say(newRepo({}, options).issue(), '@daiv go');
    expect(agentsOffered()).toEqual(internal);
  }
  await newRepo().issue().label('daiv');
  await bot.idle();
  expect(agentsOffered()).toEqual(internal);
  expect(place.starts()).toBe(0);
});

test('/agents shows the agent and its device, and why each of the others is absent', async () => {
  const issue = newRepo({ '.agents/subagents/mine.md': subagentFile({ name: 'coder' }) }).issue();
  const [view] = await bot.say(issue, '/agents');
  expect(view).toContain('| `coder` | Handles the backend. | External: Codex (backend), on laptop |');
  expect(view).toContain('| `researcher` | Researches. |');
  expect(view).toMatch(/mine\.md` is skipped: the name "coder" is taken by an agent of the operator's/);
  expect(view).toMatch(/mcp_servers\.researcher`: the name "researcher" is taken/);
  expect(view).toMatch(/`unlisted` is absent: .*mcp_servers\.unlisted\.repositories/);
  expect(view).toMatch(/`away` is absent: .*phone/);

  await bridge.kill();
  const [later] = await bot.say(issue, '/agents');
  expect(later).toMatch(/`coder` is absent: .*laptop.*offline/);
  expect(later).not.toContain('Handles the backend.');
});
