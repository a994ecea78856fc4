import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate } from '../support/cli.ts';
import { clientOf, listen, pinging, says, serverWith } from './support.ts';

function moveClockOn() {
  vi.setSystemTime(Date.now() + 10 * 60_000);
  onTestFinished(() => void vi.useRealTimers());
}

describe('a server that fails', () => {
  test('costs only its own tools, and the reason says why', async () => {
    const down = await listen();
    await down.close();
    const run = await clientOf({
      crash: { command: process.execPath, args: ['-e', 'throw new Error("no licence")'] },
      down: { url: down.url },
      fine: { url: (await pinging()).url },
      locked: { url: (await listen((_, response) => response.writeHead(401).end())).url },
      missing: { command: 'no-such-program' },
      off: { command: 'no-such-program', enabled: 'no' },
      old: { url: (await listen((_, response) => response.writeHead(405).end())).url },
      pasted: { command: 'node', env: { KEY_ID: 'AKIA0123456789PASTED' } },
      remote: { device: 'laptop' },
      slow: { url: (await listen(() => {})).url, timeout_seconds: 0.2 },
      unset: { url: down.url, headers: { Authorization: 'Bearer DOCS_TOKEN' } },
    }).open();
    expect(run.names).toEqual(['mcp__fine__ping']);
    expect(Object.fromEntries(run.absent.map(({ server, reason }) => [server, reason]))).toEqual({
      crash: 'its program ended with exit code 1: Error: no licence',
      down: 'the connection failed: ECONNREFUSED',
      locked: 'it refused access (HTTP 401); check its headers',
      missing: 'the program "no-such-program" was not found',
      old: 'it answered HTTP 405; its url must be a Streamable HTTP endpoint, with no redirect',
      pasted: 'the variable named for KEY_ID is not set',
      remote: expect.stringContaining('on the device laptop'),
      slow: 'it did not answer within 0.2 s',
      unset: 'the variable DOCS_TOKEN, named for Authorization, is not set',
    });
  });

  test('is not asked by every run, and once it hangs, runs go on without waiting for it', async () => {
    let asked = 0;
    const { url } = await listen((_, response) => void (asked++ === 0 && response.writeHead(503).end()));
    const client = clientOf({ docs: { url } });
    await client.open();
    await client.open();
    expect(asked).toBe(1);
    moveClockOn();
    expect((await client.open()).absent).toEqual([{ server: 'docs', reason: 'it answered HTTP 503' }]);
    expect(asked).toBe(2);
  });

  test('in the middle of a call gives an error, and the next call works', async () => {
    const called = gate();
    const server = await serverWith((each) => {
      each.registerTool('ping', {}, () => says('pong'));
      each.registerTool('hang', {}, () => new Promise(() => called.open()));
    });
    const run = await clientOf({ docs: { url: server.url } }).open();
    const call = run.call('hang');
    await called.opened;
    server.drop();
    await expect(call).rejects.toThrow('The MCP server failed');
    expect(await run.call('ping')).toBe('pong');
  });
});
