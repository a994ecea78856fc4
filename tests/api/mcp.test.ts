import { request as forward } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { expect, onTestFinished, test } from 'vitest';
import { promptThread } from '../../src/runs/prompts.ts';
import { followStatus } from '../../src/server/jobs/status.ts';
import { createEvents } from '../../src/store/events.ts';
import { createKeys } from '../../src/store/keys.ts';
import { RESUME } from '../../src/tools/mcp/contract.ts';
import { failure } from '../external/support.ts';
import { clientOf, listen } from '../mcp/support.ts';
import { sharedBot } from '../review/reviewers.ts';
import { calling } from '../support/agent.ts';
import { gate, startDaiv, until } from '../support/cli.ts';
import { play } from '../support/plays.ts';
import { holder, urlOf } from './support.ts';

const LIMIT = 6;

const { bot } = sharedBot('gitlab', { settings: `limits: { api_requests_per_minute: ${LIMIT} }` });
const newRepo = () => bot.forge.repository({ 'a.txt': 'what only a tool has seen\n' });

/** The official client. */
async function connect(key: string, below = '/mcp/', mode: 'auto' | 'legacy' = 'auto') {
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(urlOf(bot) + below), { requestInit }));
  onTestFinished(() => client.close());
  async function call(name: string, input: Record<string, unknown>, options = {}, _meta = {}) {
    const { content, isError, structuredContent }: any = await client.callTool(
      { name, arguments: input, _meta },
      options,
    );
    return { text: content[0].text, isError: isError ?? false, value: structuredContent };
  }
  return { client, call };
}

const refusal = (text: string) => ({ isError: true, text: expect.stringContaining(text) });

test.each(['auto', 'legacy'] as const)('the official client (%s) submits a job and runs the agent', async (mode) => {
  const [repo, api] = [newRepo(), await holder(bot)];
  const { client, call } = await connect(api.key, `/mcp/?repo=${repo.path}`, mode);
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(['submit_job', 'get_job_status', 'run_agent', 'cancel_task']);
  expect(tools[2]!.description).toContain(repo.path);

  const { value: batch } = await call('submit_job', { repos: [{ repo_id: repo.path }], prompt: 'Look.' });
  const { value: job } = await call('get_job_status', { job_id: batch.jobs[0].job_id, wait_seconds: 25 });
  expect(job).toMatchObject({ status: 'SUCCESSFUL', result: 'Done.' });
  expect(await api.read(job)).toEqual(job);
  expect(await call('submit_job', { repos: [{ repo_id: 'no/where' }], prompt: 'Look.' })).toMatchObject(
    refusal('no repository'),
  );

  bot.model.script = play([
    calling('agent__explore', { prompt: 'Read.' }),
    calling('read_file', { path: 'a.txt' }),
    'Read it.',
  ]);
  const lines: string[] = [];
  const onprogress = ({ message }: { message?: string }) => message && lines.push(message);
  expect(await call('run_agent', { prompt: 'Look.' }, { onprogress })).toMatchObject({
    isError: false,
    text: expect.stringMatching(/^Read it\./),
  });
  expect(lines).toEqual([
    'started',
    'calling agent__explore',
    'explore: started',
    'explore: calling read_file',
    'explore: answered',
  ]);
});

test('run_agent takes its repository from the address or the key, and stays within the key', async () => {
  const [repo, other] = [newRepo(), newRepo()];
  const run = async (repositories?: string[], below?: string) =>
    (await connect((await holder(bot, repositories)).key, below)).call('run_agent', { prompt: 'Look.' });
  expect(await run([repo.path], '/mcp')).toMatchObject({ text: 'Done.' });
  for (const repositories of [undefined, ['acme/*'], [repo.path, other.path]])
    expect(await run(repositories)).toMatchObject(refusal('Add ?repo=owner/name'));
  expect(await run([repo.path], `/mcp/?repo=${other.path}`)).toMatchObject(refusal('no repository'));
  await expect(connect('daiv_api_wrong')).rejects.toThrow();
});

test("a task's id rejoins it, cancels it, and means nothing to another key", async () => {
  const repo = newRepo();
  const [own, other] = [await holder(bot, [repo.path]), await holder(bot, [repo.path])];
  const [{ call }, stranger] = [await connect(own.key), await connect(other.key)];
  const task = { prompt: 'Work.', task_id: 'one' };
  bot.model.script = () => ({ fail: 'silence' });
  const hangUp = new AbortController();
  call('run_agent', task, { signal: hangUp.signal }).catch(() => {});
  await until(() => bot.model.calls.length === 1);
  hangUp.abort();

  expect(await stranger.call('run_agent', task, {}, { [RESUME]: true })).toMatchObject(
    refusal('no record of the task'),
  );
  expect((await stranger.call('cancel_task', { task_id: 'one' })).text).toBe('No such task is running.');
  expect(await call('cancel_task', {})).toMatchObject(refusal('Give the task_id'));
  const joined = call('run_agent', task);
  expect(bot.model.calls[0]!.signal.aborted).toBe(false);
  expect((await call('cancel_task', { task_id: 'one' })).text).toBe('The task was cancelled.');
  expect(await joined).toMatchObject(refusal('Stopped, as asked.'));
  // The stranger's cancellation came before its own task of that id.
  expect(await stranger.call('run_agent', task)).toMatchObject(refusal('cancelled'));
  expect(bot.model.calls).toHaveLength(1);

  const job = await own.start(repo.path, 'Work.');
  expect(await stranger.call('get_job_status', job)).toMatchObject(refusal('no such job'));
  expect((await call('cancel_task', { task_id: job.job_id })).text).toBe('The task was cancelled.');
  expect((await own.ended(job)).status).toBe('FAILED');
});

test('a caller that gave no id cancels its task by hanging up', async () => {
  const { call } = await connect((await holder(bot, [newRepo().path])).key);
  bot.model.script = () => ({ fail: 'silence' });
  const hangUp = new AbortController();
  call('run_agent', { prompt: 'Work.' }, { signal: hangUp.signal }).catch(() => {});
  await until(() => bot.model.calls.length === 1);
  hangUp.abort();
  await until(() => bot.model.calls[0]!.signal.aborted);
});

test('a revoked key hears no more of the job that it is waiting for, which runs on', async () => {
  const api = await holder(bot, [newRepo().path]);
  const { call } = await connect(api.key);
  const { open, opened } = gate();
  bot.model.script = () => ({ text: 'Not for this key.', after: opened });
  const waiting = call('run_agent', { prompt: 'Work.' });
  await until(() => bot.model.calls.length === 1);
  await createKeys(bot.database).revoke(api.name);
  expect(await waiting).toMatchObject(refusal('has been revoked'));
  expect(bot.model.calls[0]!.signal.aborted).toBe(false);
  open();
  await bot.idle();
});

test("a job's progress is read from the database once", async () => {
  const api = await holder(bot);
  const { job_id: id, thread_id } = await api.ended(await api.start(newRepo().path, 'Look.'));
  const events = createEvents(bot.database);
  const counts: number[] = [];
  const readNews = followStatus({
    after: (...args) => events.after(...args).then((read) => (counts.push(read.length) ? read : [])),
  });
  const runs = [{ id, thread: promptThread(thread_id) }];
  expect([await readNews(runs), await readNews(runs)]).toEqual([['started'], []]);
  expect(counts).toEqual([(await events.ofRun(id)).length, 0]);
});

test('it shares the rate limit of the Jobs API, which spares a task that is rejoined', async () => {
  const api = await holder(bot, [newRepo().path]);
  const { start } = clientOf({
    coder: { url: `${urlOf(bot)}/mcp/`, headers: { Authorization: { value: `Bearer ${api.key}` } } },
  });
  expect(await start('Look.').result).toEqual({ status: 'answered', text: 'Done.' });
  for (let sent = 1; sent < LIMIT; sent++) expect((await api.send('/api/jobs', {})).status).toBe(422);
  expect(await start('Look.', { taskId: 't2' }).result).toEqual(failure('over its rate limit'));
  expect(await start('Look.', { resume: true }).result).toEqual({ status: 'answered', text: 'Done.' });
  expect((await api.send('/mcp/', [{ params: { name: 'submit_job' } }])).status).toBe(400);
});

test('behind two servers that take requests in turn, a task outlives the one that it started on', async () => {
  const api = await holder(bot, [newRepo().path]);
  const env = { ...bot.forge.env, ...bot.model.env('anthropic'), PORT: '0', DAIV_DATA_DIR: bot.dataDir };
  const second = startDaiv(['serve', '--no-worker'], { env });
  onTestFinished(async () => void (await second.kill()));
  // Each connection is three requests, and the third, which is the call, goes to the second server.
  const servers = [(await second.logged(/Listening on (\S+)/))[1], urlOf(bot)];
  let turn = 0;
  const balancer = await listen((request, response) => {
    const { url, method, headers } = request;
    const onward = forward(`${servers[turn++ % servers.length]}${url}`, { method, headers }, (answer) => {
      answer.on('error', () => response.destroy()).pipe(response.writeHead(answer.statusCode!, answer.headers));
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  const { open, opened } = gate();
  bot.model.script = () => ({ text: 'Finished.', after: opened });

  const { start } = clientOf({
    coder: { url: `${balancer.url}/mcp/`, headers: { Authorization: { value: `Bearer ${api.key}` } } },
  });
  const { lines, result } = start('Work.');
  await until(() => lines.length > 0);
  expect(turn).toBe(3);
  servers.shift();
  expect((await second.kill()).code).toBe(0);
  open();
  expect(await result).toEqual({ status: 'answered', text: 'Finished.' });
  expect(turn).toBeGreaterThan(3);
  expect([lines, bot.model.calls.length]).toEqual([['started'], 1]);
});
