import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { everything, never } from '../mcp/support.ts';
import { until } from '../support/cli.ts';
import { onEachDatabase, setUp } from './devices.ts';
import { failure, workspace } from './support.ts';

onEachDatabase((setUp) => {
  /** A device whose own filter leaves `get-sum` out, and a worker whose filter leaves `echo` out. */
  async function offering() {
    const site = await setUp({ all: { ...everything, env: { TOKEN: 'DOCS_TOKEN' }, tools: ['!get-sum'] } });
    const { device } = site;
    const client = await site.worker({ docs: { device, server: 'all', tools: ['!echo'] }, typo: { device } });
    return { ...site, client, connect: async () => site.connected((await site.startServers()).url) };
  }

  test("a device's tools are there only while it is online", async () => {
    const { device, client, connect } = await offering();
    expect((await client.open()).absent[0]!.reason).toContain('never connected');

    const process = await connect();
    const run = await client.open();
    expect(run.absent).toEqual([{ server: 'typo', reason: 'the device has no server called typo; it has all' }]);
    expect(run.tool('get-env')).toMatchObject({ name: 'mcp__docs__get-env', server: 'docs', device });
    expect((await run.call('get-tiny-image')).images).toHaveLength(1);

    expect((await process.kill()).code).toBe(0);
    const gone = await until(async () => (await client.open()).absent.find(({ server }) => server === 'docs'));
    expect(gone.reason).toMatch(/has been offline since \d{4}-\d\d-\d\d \d\d:\d\d UTC$/);
    await expect(run.call('get-env')).rejects.toThrow('offline');
  });

  test("both filters apply, and the server cannot get past the device's", async () => {
    const { device, devices, client, connect } = await offering();
    await connect();
    const run = await client.open();
    expect(run.names).toContain('mcp__docs__get-env');
    expect([run.tool('echo'), run.tool('get-sum')]).toEqual([undefined, undefined]);

    const request = { id: randomUUID(), device };
    await devices.send({
      ...request,
      body: { action: 'call', server: 'all', session: 's', tool: 'get-sum', input: {} },
      startWithinMs: 60_000,
    });
    expect(await devices.wait(request, { patienceMs: 60_000, signal: never })).toMatchObject({
      reply: { error: 'The device does not offer the tool get-sum.' },
    });
  });

  test("each run has a session of its own, and sees none of the device's secrets", async () => {
    const { client, connect } = await offering();
    await connect();
    const [first, second] = [await client.open(), await client.open()];
    const env = await first.call('get-env');
    expect(JSON.parse(env).TOKEN).toBe('[redacted]');
    expect(env).not.toContain('DAIV_BRIDGE');
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await second.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Stopped/);
  });
});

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
