import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { gate, until } from '../support/cli.ts';
import { clientOf, says, serverWith } from './support.ts';

test('a filter that leaves run_agent out leaves the agent out, and no task reaches it', async () => {
  const called: string[] = [];
  const { url } = await serverWith((server) => {
    for (const name of ['run_agent', 'cancel_task', 'status'])
      server.registerTool(name, {}, () => says(`${called.push(name)}`));
  });
  const client = clientOf({ coder: { url, tools: ['status'] } });
  expect(await client.open()).toMatchObject({
    agents: [],
    names: [],
    absent: [{ reason: 'it is an agent, and its tools filter leaves out run_agent' }],
  });
  expect(await client.start('fix it').result).toMatchObject({ status: 'failed' });
  expect(called).toEqual([]);
});

test('a server with only one of the two tools is no agent', async () => {
  const { url } = await serverWith((server) => server.registerTool('run_agent', {}, () => says('')));
  expect(await clientOf({ coder: { url } }).open()).toMatchObject({ agents: [], names: ['mcp__coder__run_agent'] });
});

describe("someone else's agent", () => {
  async function foreignAgent() {
    const [started, finish] = [gate(), gate()];
    const calls: unknown[] = [];
    const server = await serverWith((each) => {
      each.registerTool(
        'run_agent',
        { inputSchema: z.looseObject({ prompt: z.string() }) },
        async (input, { mcpReq }) => {
          calls.push(input);
          mcpReq.signal.addEventListener('abort', () => calls.push('hung up'));
          const progressToken = mcpReq._meta!.progressToken!;
          await mcpReq.notify({
            method: 'notifications/progress',
            params: { progressToken, progress: 1, message: 'reading' },
          });
          started.open();
          await finish.opened;
          return says('done');
        },
      );
      each.registerTool('cancel_task', { inputSchema: z.looseObject({}) }, (input) => {
        calls.push(input);
        finish.open();
        return says('cancelled');
      });
    });
    return {
      server,
      calls,
      started: started.opened,
      finish: finish.open,
      client: clientOf({ coder: { url: server.url, timeout_seconds: 1 } }),
    };
  }

  test('is sent no task_id, and may stay silent for longer than any timeout', async () => {
    const { Agent, getGlobalDispatcher, setGlobalDispatcher } = await import('undici');
    const usual = getGlobalDispatcher();
    setGlobalDispatcher(new Agent({ bodyTimeout: 50, headersTimeout: 50 }));
    onTestFinished(() => setGlobalDispatcher(usual));
    const { client, calls, started, finish } = await foreignAgent();
    const { result, lines } = client.start('fix it');
    await started;
    setTimeout(finish, 1600);
    expect(await result).toEqual({ status: 'answered', text: 'done' });
    expect([calls[0], lines]).toEqual([{ prompt: 'fix it' }, ['reading']]);
  });

  test('fails on a lost connection, and is never started twice', async () => {
    const { client, server, calls } = await foreignAgent();
    const { result, lines } = client.start('fix it');
    await until(() => lines.length);
    server.drop();
    expect(await result).toEqual({ status: 'failed', reason: "The agent's server failed: the connection was lost" });
    expect(await client.start('fix it', { resume: true }).result).toMatchObject({
      reason: expect.stringContaining('cannot take a task up again'),
    });
    expect(calls.filter((call) => call !== 'hung up')).toHaveLength(1);
  });

  test("is not told to cancel a task that it cannot tell from another's", async () => {
    const { client, calls, started, finish } = await foreignAgent();
    const other = client.start('for another repository', { taskId: 'other' });
    await started;
    const unsent = client.start('fix it');
    expect(await client.cancel()).toEqual({ status: 'cancelled' });
    expect(await unsent.result).toEqual({ status: 'failed', reason: 'The task was cancelled.' });
    expect(await client.cancel('from-before-a-restart')).toMatchObject({ reason: expect.stringContaining('task_id') });
    expect(calls).toEqual([{ prompt: 'for another repository' }]);
    finish();
    expect(await other.result).toEqual({ status: 'answered', text: 'done' });
  });

  test('goes on when it is let go of, until it is cancelled', async () => {
    const { client, calls, started } = await foreignAgent();
    const stop = new AbortController();
    const { result } = client.start('fix it', { signal: stop.signal });
    await started;
    stop.abort(new Error('shutting down'));
    await expect(result).rejects.toThrow('shutting down');
    expect(await client.cancel()).toEqual({ status: 'cancelled' });
    expect(calls.slice(0, 2)).toEqual([{ prompt: 'fix it' }, {}]);
  });
});
