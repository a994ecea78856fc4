import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { MAX_LOG_BYTES } from '../../src/forge/ci.ts';
import { CHANGE, connect, SECRET } from './connect.ts';

async function start(platform: 'github' | 'gitlab') {
  const connected = await connect(platform);
  const request = connected.repo.request({ ...CHANGE, branch: 'fix' });
  const { event } = connected.receive(await request.open());
  const remote = connected.forge.open(event.repository);
  const status = () => remote.ci.status({ request: request.number });
  const firstLog = async () => remote.ci.log((await status()).jobs[0].id);
  return { ...connected, request, repository: event.repository, remote, status, firstLog };
}

describe.each(['github', 'gitlab'] as const)('CI on %s', (platform) => {
  test("only a failure on one of the repository's own branches is an event", async () => {
    const { repo, request, repository, receive } = await start(platform);
    for (const on of ['request', 'branch'] as const) {
      expect(receive(await request.failPipeline({ on }))).toEqual({
        outcome: 'pipeline',
        event: { kind: 'pipeline', repository, branch: 'fix', commit: request.head },
      });
    }
    const others = [
      await request.passPipeline(),
      await request.failPipeline({ on: 'tag' }),
      await request.failPipeline({ via: 'status', job: 'daiv/review' }),
      await request.runPipeline([{ state: 'cancelled' }]),
      await request.runPipeline([{ state: 'running' }]),
      await request.runPipeline([{ state: 'failed', allowedToFail: true }]),
      await repo.request({ ...CHANGE, branch: 'fix', fork: true }).failPipeline(),
    ];
    expect(others.map((sent) => receive(sent).outcome)).toEqual(others.map(() => 'ignored'));
  });

  test('the status is that of the latest run on the head, and fails as soon as a job does', async () => {
    const { request, remote, status } = await start(platform);
    expect(await status()).toEqual({ commit: request.head, state: 'none', jobs: [] });
    await request.runPipeline([{ name: 'lint', state: 'failed' }, { state: 'running' }]);
    expect(await status()).toMatchObject({
      state: 'failed',
      jobs: [
        {
          name: expect.stringMatching(/lint$/),
          state: 'failed',
          url: expect.stringMatching(/^http/),
          allowedToFail: false,
        },
        { state: 'running' },
      ],
    });
    await request.runPipeline([{ state: 'failed', allowedToFail: true }, {}]);
    const passed = await status();
    expect(passed).toMatchObject({
      state: 'passed',
      jobs: [{ state: 'failed', allowedToFail: true }, { state: 'passed' }],
    });
    await request.push({ 'new.txt': 'new' });
    expect(await status()).toEqual({ commit: request.head, state: 'none', jobs: [] });
    expect(await remote.ci.status({ commit: passed.commit })).toEqual(passed);
  });

  test("the bot's review status does not count, and another service's does", async () => {
    const { request, remote, status, firstLog } = await start(platform);
    await request.passPipeline();
    await remote.review(request.number).setStatus(request.head, { state: 'failed', description: 'Incomplete' });
    expect(await status()).toMatchObject({ state: 'passed', jobs: [{ state: 'passed' }] });
    await request.push({ 'new.txt': 'new' });
    await request.failPipeline({ via: 'status', job: 'jenkins' });
    expect(await status()).toMatchObject({ state: 'failed', jobs: [{ name: 'jenkins' }] });
    expect(await firstLog()).toMatch(/another service/);
  });

  test('an invalid configuration is a failure, though no job ran', async () => {
    const { request, receive, status, firstLog } = await start(platform);
    expect(receive(await request.runPipeline([], { error: 'jobs config is invalid' })).outcome).toBe('pipeline');
    expect((await status()).state).toBe('failed');
    expect(await firstLog()).toMatch(/invalid/);
  });

  test('a log comes without our secrets, and of a long one only the end', async () => {
    const { request, remote, firstLog } = await start(platform);
    await request.failPipeline({ log: `token ${SECRET}\n` });
    expect(await firstLog()).toBe('token [redacted]\n');
    await request.failPipeline({ log: `first\n${'é noise\n'.repeat(MAX_LOG_BYTES / 6)}last` });
    const log = await firstLog();
    expect([log.slice(0, 44), log.slice(-5)]).toEqual(['[The start of the log is left out.]\né noise\n', '\nlast']);
    expect(Buffer.byteLength(log)).toBeLessThan(MAX_LOG_BYTES + 50);
    await request.failPipeline({ log: '' });
    expect(await firstLog()).toMatch(platform === 'github' ? /has no log/ : /stuck_or_timeout_failure/);
    for (const id of ['../../user', 'constructor-1'])
      await expect(remote.ci.log(id)).rejects.toThrow(/No job has the id/);
  });
});

test("on GitHub, another service's checks and statuses are events, and a check's report is its log", async () => {
  const { request, receive, firstLog } = await start('github');
  for (const via of ['checks', 'status'] as const) {
    expect(receive(await request.failPipeline({ via, log: 'Two tests failed.' })).event).toMatchObject({
      branch: 'fix',
    });
  }
  expect(await firstLog()).toBe('test\nTwo tests failed.\napp.ts:2: The check points here.');
});

test('on GitHub, the check suites of the bot and of Actions are not events', async () => {
  const { fake, request, receive } = await start('github');
  const { delivery } = await request.failPipeline({ via: 'checks' });
  for (const app of [{ id: Number(fake.env.CODEBASE_GITHUB_APP_ID) }, { id: 15368, slug: 'github-actions' }]) {
    const json = JSON.parse(`${delivery.body}`);
    const body = Buffer.from(JSON.stringify({ ...json, check_suite: { ...json.check_suite, app } }));
    const signature = createHmac('sha256', fake.env.CODEBASE_GITHUB_WEBHOOK_SECRET).update(body).digest('hex');
    const headers = { ...delivery.headers, 'x-hub-signature-256': `sha256=${signature}` };
    expect(receive({ delivery: { headers, body } }).outcome).toBe('ignored');
  }
});

test('on GitHub, only the Actions permission is needed, and its lack is named', async () => {
  const { fake, request, status } = await start('github');
  await request.failPipeline();
  fake.withhold('checks', 'statuses');
  expect((await status()).state).toBe('failed');
  fake.withhold('actions');
  await expect(status()).rejects.toThrow(/lacks the permission actions=read/);
});

test("on GitLab, merged results count for the head that they merged, and a child pipeline's jobs are listed", async () => {
  const { request, status, firstLog } = await start('gitlab');
  await request.failPipeline({ on: 'merge', via: 'child', name: 'backend', log: 'It broke.' });
  expect(await status()).toMatchObject({ commit: request.head, state: 'failed', jobs: [{ name: 'backend / test' }] });
  expect(await firstLog()).toBe('It broke.');
  await request.push({ 'new.txt': 'new' });
  expect((await status()).state).toBe('none');
});

test('on GitLab, a pipeline that a manual job blocks is waiting, not running', async () => {
  const { fake, repo, request, status } = await start('gitlab');
  const { id } = JSON.parse(`${(await request.passPipeline()).delivery.body}`).object_attributes;
  request.pipeline = { id, sha: request.head, ref: 'fix', status: 'manual', project_id: repo.id };
  const body = ['created', 'manual'].map((status, index) => ({
    id: index,
    name: status,
    status,
    allow_failure: false,
  }));
  fake.failNext(/jobs$/, 200, { body });
  expect((await status()).state).toBe('waiting');
});
