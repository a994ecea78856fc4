import { randomUUID } from 'node:crypto';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { isRunning, listen } from '../mcp/support.ts';
import { until } from '../support/cli.ts';
import { onEachDatabase, setUp } from './devices.ts';
import { failure, workspace } from './support.ts';

const FINISHED = { status: 'answered', text: 'finished\n' };

onEachDatabase((setUp) => {
  /** A task that is at work on a device, until `finish` is written. */
  async function atWork() {
    const place = workspace();
    const site = await setUp({ coder: place.overStdio('--title', 'Codex') });
    const server = await site.startServers();
    const process = await site.connected(server.url);
    const letGo = new AbortController();
    const task = (await site.worker()).start('wait', { signal: letGo.signal });
    // A test that leaves the task at work ends by closing its worker, which rejects this.
    task.result.catch(() => {});
    return { ...site, ...task, place, server, process, letGo, pids: await place.pids() };
  }

  test('every worker sees the agent, and is told while it is busy', async () => {
    const { device, worker } = await atWork();
    const other = await worker();
    expect((await other.open()).agents).toMatchObject([{ name: 'coder', title: 'Codex', device }]);
    expect(await other.start('hello', { taskId: 't2' }).result).toEqual(failure('busy'));
    expect(await other.start('wait', { resume: true, taskId: 'other' }).result).toEqual(failure('no record'));
  });

  test('a task survives a lost link', async () => {
    const { place, server, result, lines } = await atWork();
    place.write({ '.status': 'one\n' });
    await until(() => lines.length === 1);
    server.drop();
    place.write({ '.status': 'two \0 🙂\n', finish: '' });
    expect([await result, lines, place.starts()]).toEqual([FINISHED, ['one', 'two \0 🙂'], 1]);
  });

  test('a task that ends while the server is down reaches another worker', async () => {
    const { place, server, process, startServers, worker, result, lines, letGo, pids } = await atWork();
    place.write({ '.status': 'one\n' });
    await until(() => lines.length === 1);
    letGo.abort(new Error('shutting down'));
    await expect(result).rejects.toThrow('shutting down');
    server.closing.abort();
    await server.close();

    const resumed = (await worker()).start('wait', { resume: true });
    await until(() => resumed.lines.length);
    place.write({ '.status': 'two\nthree\n', finish: '' });
    await until(() => !pids.some(isRunning));
    await process.logged(/will keep trying/);
    await startServers(server.port);
    expect([await resumed.result, resumed.lines, place.starts()]).toEqual([FINISHED, ['one', 'two', 'three'], 1]);
  });

  test('any worker can cancel a task', async () => {
    const { worker, result, pids } = await atWork();
    expect(await (await worker()).cancel()).toEqual({ status: 'cancelled' });
    expect([await result, pids.filter(isRunning)]).toEqual([failure('cancelled'), []]);
  });

  test('a task that is cancelled while the link is down is killed when it is back', async () => {
    const { server, startServers, worker, result, pids } = await atWork();
    const other = await worker();
    await server.close();
    expect(await other.cancel()).toEqual(failure('cancelled when it is back'));
    expect([await result, pids.every(isRunning)]).toEqual([failure('cancelled'), true]);
    await startServers(server.port);
    await until(() => !pids.some(isRunning));
    await until(async () => (await other.start('hello', { taskId: randomUUID() }).result).status === 'answered');
  });

  test('revoking the key cuts the device off, and ends its task', async () => {
    const { device, keys, process, result, pids } = await atWork();
    await keys.revoke(device);
    expect(await process.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('revoked') });
    expect([await result, pids.filter(isRunning)]).toEqual([failure('revoked'), []]);
  });
});

test('a new bridge replaces the old, takes up what it can, and starts nothing twice', async () => {
  const [kept, lost] = [workspace(), workspace()];
  const { device, startServers, connected, worker } = await setUp({
    coder: (await kept.overHttp()).settings,
    program: lost.overStdio(),
  });
  const { url } = await startServers();
  const old = await connected(url);
  const overHttp = (await worker()).start('wait');
  const overStdio = (await worker({ coder: { device, server: 'program' } })).start('wait');
  await Promise.all([kept.pids(), lost.pids()]);
  kept.write({ '.status': 'one' });
  await until(() => overHttp.lines.length);

  await connected(url);
  expect(await old.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('Another bridge') });
  expect(await overStdio.result).toEqual(failure('not started a second time'));
  kept.write({ '.status': 'two' });
  await until(() => overHttp.lines.length === 2);
  kept.write({ finish: '' });
  expect([await overHttp.result, overHttp.lines]).toEqual([FINISHED, ['one', 'two']]);
  expect([kept.starts(), lost.starts(), (await lost.pids()).filter(isRunning)]).toEqual([1, 1, []]);
});

test('a task is given up when its device stays away, and is not started late', async () => {
  const place = workspace();
  const { device, key, keys, devices, startServers, connected, worker } = await setUp({ coder: place.overStdio() });
  const poll = { instance: randomUUID(), servers: [], holding: [], quietMs: 0 };
  const leave = new AbortController();
  const polling = devices.poll((await keys.verify(key, 'device'))!, poll, leave.signal).catch(() => {});
  await until(async () => !(await devices.whyOffline(device)));
  leave.abort();
  await polling;
  await devices.send({
    id: JSON.stringify([device, 'coder', 't1']),
    device,
    body: { action: 'run', server: 'coder', taskId: 't1', prompt: 'hi' },
    startWithinMs: 0,
  });
  expect(await (await worker(undefined, 50)).start('hi', { resume: true }).result).toEqual(
    failure('given up, because the device'),
  );
  await connected((await startServers()).url);
  expect(await (await worker()).start('hi', { resume: true }).result).toEqual(failure('never started'));
  expect(place.starts()).toBe(0);
});

test('it dials through a proxy', async () => {
  const { startServers, startBridge, worker } = await setUp({ coder: workspace().overStdio() });
  const server = await startServers();
  const proxy = await listen();
  proxy.server.on('connect', (_, near) => {
    const far = connect(server.port, '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
    near
      .on('error', () => far.destroy())
      .pipe(far)
      .on('error', () => near.destroy())
      .pipe(near);
  });
  await startBridge('http://daiv.invalid', { HTTP_PROXY: proxy.url }).logged(/Connected as/);
  expect(await (await worker()).start('hello').result).toMatchObject({ status: 'answered' });
});

test('a result that is too large for the way back is an error', async () => {
  const { startServers, connected, worker } = await setUp({ coder: workspace().overStdio() });
  const server = await startServers(0, (request, response, next) =>
    Number(request.headers['content-length']) > 20_000 ? response.sendStatus(413) : next(),
  );
  await connected(server.url);
  expect(await (await worker()).start('flood').result).toEqual(failure('larger than'));
});
