import { randomUUID } from 'node:crypto';
import { connect } from 'node:net';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { everything, isRunning, listen, never } from '../mcp/support.ts';
import { until } from '../support/cli.ts';
import { lacks, startPostgres } from '../support/servers.ts';
import { setUp } from './devices.ts';
import { failure, workspace } from './support.ts';

const FINISHED = { status: 'answered', text: 'finished\n' };

for (const dialect of ['SQLite', 'PostgreSQL']) {
  describe.skipIf(dialect === 'PostgreSQL' && lacks('initdb', 'postgres'))(`on ${dialect}`, () => {
    let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;
    beforeAll(async () => {
      if (dialect === 'PostgreSQL') postgres = await startPostgres();
    });
    afterAll(() => postgres?.close());

    test("a device's tools are there while it is online, within both filters, with a session for each run", async () => {
      const all = { ...everything, env: { TOKEN: 'DOCS_TOKEN' }, tools: ['!get-sum'] };
      const { device, devices, startServers, connected, worker } = await setUp({ all }, postgres?.url);
      const client = await worker({ docs: { device, server: 'all', tools: ['!echo'] }, typo: { device } });
      expect((await client.open()).absent[0]!.reason).toContain('never connected');

      const process = await connected((await startServers()).url);
      const [first, second] = [await client.open(), await client.open()];
      expect(first.absent).toEqual([{ server: 'typo', reason: 'the device has no server called typo; it has all' }]);
      expect([first.tool('echo'), first.tool('get-sum')]).toEqual([undefined, undefined]);
      expect(first.tool('get-env')).toMatchObject({ name: 'mcp__docs__get-env', server: 'docs', device });
      const env = await first.call('get-env');
      expect(JSON.parse(env).TOKEN).toBe('[redacted]');
      expect(env).not.toContain('DAIV_BRIDGE');
      expect((await first.call('get-tiny-image')).images).toHaveLength(1);
      expect(await first.call('toggle-simulated-logging')).toMatch(/^Started/);
      expect(await second.call('toggle-simulated-logging')).toMatch(/^Started/);
      expect(await first.call('toggle-simulated-logging')).toMatch(/^Stopped/);

      const request = { id: randomUUID(), device };
      await devices.send({
        ...request,
        body: { action: 'call', server: 'all', session: 's', tool: 'get-sum', input: {} },
        startWithinMs: 60_000,
      });
      expect(await devices.wait(request, { patienceMs: 60_000, signal: never })).toMatchObject({
        reply: { error: 'The device does not offer the tool get-sum.' },
      });

      expect((await process.kill()).code).toBe(0);
      const gone = await until(async () => (await client.open()).absent.find(({ server }) => server === 'docs'));
      expect(gone.reason).toMatch(/has been offline since \d{4}-\d\d-\d\d \d\d:\d\d UTC$/);
      await expect(first.call('get-env')).rejects.toThrow('offline');
    });

    test('a task survives a lost link, a restart of the server and a change of worker', async () => {
      const place = workspace();
      const { device, startServers, connected, worker } = await setUp(
        { coder: place.overStdio('--title', 'Codex') },
        postgres?.url,
      );
      const server = await startServers();
      const process = await connected(server.url);
      const first = await worker();
      expect((await first.open()).agents).toMatchObject([{ name: 'coder', title: 'Codex', device }]);

      const stop = new AbortController();
      const { result, lines } = first.start('wait', { signal: stop.signal });
      await place.pids();
      expect(await (await worker()).start('hello', { taskId: 't2' }).result).toEqual(failure('busy'));
      place.write({ '.status': 'one\n' });
      await until(() => lines.length === 1);
      server.drop();
      place.write({ '.status': 'two \0 🙂\n' });
      await until(() => lines.length === 2);
      stop.abort(new Error('shutting down'));
      await expect(result).rejects.toThrow('shutting down');

      server.closing.abort();
      await server.close();
      const second = await worker();
      const resumed = second.start('wait', { resume: true });
      await until(() => resumed.lines.length);
      place.write({ '.status': 'three\nfour\n', finish: '' });
      const pids = await place.pids();
      await until(() => !pids.some(isRunning));
      await startServers(server.port);
      expect(await resumed.result).toEqual(FINISHED);
      expect([lines, resumed.lines, place.starts()]).toEqual([['one', 'two \0 🙂'], ['two \0 🙂', 'three', 'four'], 1]);
      expect(await second.start('wait', { resume: true, taskId: 'other' }).result).toEqual(failure('no record'));
      expect(process.output.stderr).toContain('will keep trying');
    });

    test('any worker can cancel a task, even while the link is down, and revoking the key cuts the device off', async () => {
      const place = workspace();
      const { device, keys, startServers, connected, worker } = await setUp(
        { coder: place.overStdio() },
        postgres?.url,
      );
      const server = await startServers();
      const process = await connected(server.url);
      const [first, second] = [await worker(), await worker()];
      async function begin(taskId: string) {
        place.write({ pids: '' });
        return { ...first.start('wait', { taskId }), pids: await place.pids() };
      }

      const a = await begin('a');
      expect(await second.cancel('a')).toEqual({ status: 'cancelled' });
      expect([await a.result, a.pids.filter(isRunning)]).toEqual([failure('cancelled'), []]);

      const b = await begin('b');
      await server.close();
      expect(await second.cancel('b')).toEqual(failure('cancelled when it is back'));
      expect([await b.result, b.pids.every(isRunning)]).toEqual([failure('cancelled'), true]);
      await startServers(server.port);
      await until(() => !b.pids.some(isRunning));
      await until(async () => (await first.start('hello', { taskId: randomUUID() }).result).status === 'answered');

      const c = await begin('c');
      await keys.revoke(device);
      expect(await process.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('revoked') });
      expect([await c.result, c.pids.filter(isRunning)]).toEqual([failure('revoked'), []]);
    });
  });
}

test("either side's filter can leave an agent out", async () => {
  const place = workspace();
  const coder = place.overStdio();
  const { device, startServers, connected, worker } = await setUp({
    open: coder,
    coder: { ...coder, tools: ['!run_agent'] },
  });
  await connected((await startServers()).url);
  const client = await worker({ coder: { device }, open: { device, tools: ['!run_agent'] } });
  const filtered = { reason: expect.stringContaining('leaves out run_agent') };
  expect(await client.open()).toMatchObject({ agents: [], absent: [filtered, filtered] });
  expect(await client.start('go').result).toEqual(failure('leaves out run_agent'));
  expect(place.starts()).toBe(0);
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

test('it dials through a proxy, and a result that is too large for the way back is an error', async () => {
  const { startServers, startBridge, worker } = await setUp({ coder: workspace().overStdio() });
  const server = await startServers(0, (request, response, next) =>
    Number(request.headers['content-length']) > 20_000 ? response.sendStatus(413) : next(),
  );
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
  expect(await (await worker()).start('flood').result).toEqual(failure('larger than'));
});
