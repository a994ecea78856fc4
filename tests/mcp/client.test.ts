import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { gate, until } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';
import { clientOf, everything, everythingOverHttp, isRunning, serverWith } from './support.ts';

describe.each([
  ['standard input', async () => everything],
  ['HTTP', everythingOverHttp],
])('server-everything over %s', (_, start) => {
  test('lists its tools in order, and says which only read', async () => {
    const run = await clientOf({ all: await start() }).open();
    expect(run.absent).toEqual([]);
    expect(run.names).toEqual(run.names.toSorted());
    expect(run.tool('echo')).toMatchObject({
      name: 'mcp__all__echo',
      server: 'all',
      readOnly: true,
      parameters: { type: 'object', properties: { message: { type: 'string' } }, required: ['message'] },
    });
    expect(run.tool('toggle-simulated-logging').readOnly).toBe(false);
  });

  test('gives text, structured content, images, resources and errors', async () => {
    const run = await clientOf({ all: await start() }).open();
    expect(await run.call('echo', { message: 'héllo\n"you"' })).toBe('Echo: héllo\n"you"');
    expect(JSON.parse(await run.call('get-structured-content', { location: 'Chicago' }))).toHaveProperty('humidity');
    expect(await run.call('get-tiny-image')).toEqual({
      text: expect.stringContaining('[image 1]'),
      images: [{ mediaType: 'image/png', base64: expect.stringMatching(/^iVBOR/) }],
    });
    expect(await run.call('get-resource-reference')).toMatch(/demo:\/\/\S+:\nResource 1/);
    expect(await run.call('get-resource-links', { count: 1 })).toMatch(/\]\(demo:\/\//);
    await expect(run.call('get-sum', { a: 'one' })).rejects.toThrow(/validation error/i);
  });

  test("one run sees nothing of another's session", async () => {
    const client = clientOf({ all: await start() });
    const [first, second] = [await client.open(), await client.open()];
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await second.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Stopped/);
  });
});

test('a program starts on the first call, in the home folder, and ends at close with all that it started', async () => {
  const home = tempDir({
    'server.mjs': `
        import { spawn } from 'node:child_process';
        import { appendFileSync } from 'node:fs';
        const stray = spawn('sleep', ['60'], { detached: true, stdio: 'ignore' });
        appendFileSync('pids', process.pid + ' ' + stray.pid + '\\n');
        console.log('a banner\\n{"level":"info"}');
        await import(${JSON.stringify(everything.args[0])});`,
  });
  const started = () =>
    readFileSync(join(home, 'pids'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' ').map(Number));
  const client = clientOf(
    { all: { command: process.execPath, args: ['~/server.mjs'] } },
    { variables: { HOME: home } },
  );
  await (await client.open()).close();
  const run = await client.open();
  expect(started()).toHaveLength(1);

  await run.call('echo', { message: 'hi' });
  expect(started()[1]!.map(isRunning)).toEqual([true, true]);
  await run.close();
  expect(started()[1]!.map(isRunning)).toEqual([false, false]);
  await until(() => !started()[0]!.some(isRunning));
});

test('cancellation reaches the server', async () => {
  const [called, cancelled] = [gate(), gate()];
  const server = await serverWith((each) =>
    each.registerTool('hang', {}, ({ mcpReq }) => {
      mcpReq.signal.addEventListener('abort', cancelled.open);
      return new Promise(() => called.open());
    }),
  );
  const stop = new AbortController();
  const call = (await clientOf({ docs: { url: server.url } }).open()).call('hang', {}, stop.signal);
  await called.opened;
  stop.abort(new Error('stopped'));
  await expect(call).rejects.toThrow('stopped');
  await cancelled.opened;
});
