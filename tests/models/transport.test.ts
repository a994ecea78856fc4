import { describe, expect, test, vi } from 'vitest';
import { postByFetch, postDirectly } from '../../src/models/transport.ts';
import { CLAUDE, custom, delta, failureOf, inTurn, scripted, sse } from './harness.ts';

describe.each([
  ['directly', postDirectly],
  ['by fetch', postByFetch],
])('a call that is posted %s', (_, transport) => {
  const failure = async (listener: Parameters<typeof custom>[1]) =>
    (await failureOf((await custom('openai-compatible', listener, { transport })).ask('custom:model'))).message;

  test('states its length in bytes, and reads a character that is split between chunks', async () => {
    const lengths: number[] = [];
    const { ask } = await custom(
      'openai-compatible',
      async (request, response) => {
        lengths.push(Number(request.headers['content-length']), Buffer.concat(await request.toArray()).length);
        const bytes = Buffer.from(sse(delta({ content: '🙂' }, 'stop')));
        const middle = bytes.indexOf('🙂') + 2;
        response.write(bytes.subarray(0, middle), () => setTimeout(() => response.end(bytes.subarray(middle)), 10));
      },
      { transport },
    );
    expect((await ask('custom:model', { system: 'año 🙂' })).message.text).toBe('🙂');
    expect(lengths[0]).toBe(lengths[1]);
  });

  test('follows no redirect', async () => {
    const paths: unknown[] = [];
    const message = await failure((request, response) => {
      paths.push(request.url);
      response.writeHead(307, { location: '/elsewhere' }).end();
    });
    expect(message).toContain('base URL');
    expect(paths).toEqual(['/chat/completions']);
  });

  test('gives only the code of a dropped connection', async () => {
    expect(await failure((request) => request.socket.destroy())).toMatch(/could not be reached \([A-Z_]+\)/);
  });

  test('is retried when its stream is cut, and hung up on when it goes silent', async () => {
    const script = inTurn({ fail: 'cut-stream' }, { fail: 'silence' }, 'Yes.');
    const { ask, server } = await scripted(script, { transport, timeoutSeconds: 1 });
    expect((await ask(CLAUDE)).message.text).toBe('Yes.');
    await vi.waitFor(() => expect(server.calls[1]!.signal.aborted).toBe(true));
  });
});
