import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { applyEvent, userMessage } from '../../src/agent/events.ts';
import { runAgent } from '../../src/agent/loop.ts';
import { defineTool } from '../../src/agent/tool.ts';
import type { Message } from '../../src/models/types.ts';
import { calling, startRun } from '../support/agent.ts';
import { promptOf } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import type { Move, Script } from '../support/model/index.ts';

const MODELS = ['anthropic:claude-sonnet-5-5', 'openai:gpt-6.2-sol', 'openrouter:anthropic/claude-sonnet-5.5'];
const echo = (...texts: string[]) => calling('echo', ...texts.map((text) => ({ text })));

describe.each(MODELS)('the loop on %s', (first) => {
  async function start(
    script: Script | Move[],
    { settings = '', act = async (text: string, _signal: AbortSignal) => text } = {},
  ) {
    const context = await startRun(script, settings);
    const ran: string[] = [];
    const tool = defineTool({
      name: 'echo',
      description: 'Echoes.',
      input: z.object({ text: z.string(), times: z.int().optional() }),
      run({ text, times = 1 }, { signal }) {
        ran.push(text);
        return act(text.repeat(times), signal);
      },
    });
    const models = [first, MODELS.find((model) => model !== first)!].map((model) => ({
      model,
      thinkingLevel: 'medium',
    }));
    const agent = { name: 'main', instructions: 'Work.', models: models as any, tools: [tool] };
    const outcome = runAgent(agent, { session: 'main', history: [], prompt: userMessage('The task.') }, context.run);
    return { ...context, calls: context.model.calls, ran, outcome };
  }
  const answered = (text: string) => ({ status: 'answered', text });

  it('runs calls at once, and returns and stores their results in the order of the calls', async () => {
    const { open, opened } = gate();
    const act = async (text: string) => {
      if (text === 'slow') await opened;
      else setImmediate(open);
      return text;
    };
    const { outcome, calls, events } = await start([echo('slow', 'fast'), 'Done.'], { act });
    expect(await outcome).toEqual(answered('Done.'));
    expect(calls[1]!.results).toEqual(['slow', 'fast']);
    const history: Message[] = [];
    for (const event of events) applyEvent(history, event);
    expect(history).toMatchObject([
      { role: 'user' },
      { role: 'assistant' },
      { results: [{ text: 'slow' }, { text: 'fast' }] },
      { text: 'Done.' },
    ]);
  });

  it('explains malformed arguments, an unknown tool and a throw, and runs nothing half written', async () => {
    const moves = [
      {
        calls: [
          ...calling('echo', '{"text": "a', { text: 1 }, { text: 'throw', times: null }).calls,
          { name: 'bash', input: {} },
        ],
      },
      { ...echo('cut'), stop: 'length' as const },
      'Done.',
    ];
    const { outcome, calls, ran } = await start(moves, { act: () => Promise.reject(new Error('It broke.')) });
    expect(await outcome).toEqual(answered('Done.'));
    expect(calls[1]!.results).toEqual(
      [/not valid JSON/, /expected string.*text/s, /It broke/, /no tool called bash.*echo/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
    expect(calls[2]!.results).toEqual([expect.stringContaining('cut off')]);
    expect(ran).toEqual(['throw']);
  });

  it('cuts a huge result, and says so', async () => {
    const { outcome, calls } = await start([calling('echo', { text: '🙂', times: 100_001 }), 'Done.']);
    await outcome;
    expect(calls[1]!.results[0]).toMatch(/^(🙂)+\n\[… \d+ characters cut …\]\n(🙂)+$/u);
    expect(calls[1]!.results[0]!.length).toBeLessThan(61_000);
  });

  it('retries an empty reply, and joins a reply that was cut off', async () => {
    const { outcome } = await start(['', { text: 'One ', stop: 'length' }, 'two.']);
    expect(await outcome).toEqual(answered('One two.'));
  });

  it('gives up on a model that keeps returning nothing', async () => {
    const { outcome, calls } = await start(() => '');
    expect(await outcome).toMatchObject({ status: 'stopped', reason: expect.stringContaining('nothing') });
    expect(calls).toHaveLength(3);
  });

  it('reports a refusal as a failure', async () => {
    expect(await (await start([{ stop: 'refusal' }])).outcome).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('declined'),
    });
  });

  it.each([1, 2])('reminds, then stops with the work kept, when %i calls go round', async (period) => {
    let turn = 0;
    const { outcome, calls } = await start(() => ({ text: 'Trying.', ...echo(`${turn++ % period}`) }));
    expect(await outcome).toEqual({ status: 'stopped', reason: expect.stringContaining('repeating'), text: 'Trying.' });
    expect(calls.findIndex((call) => promptOf(call).includes('same calls'))).toBe(3 * period);
    expect(calls).toHaveLength(5 * period);
  });

  it('lets a call recur between different ones', async () => {
    const { outcome, calls } = await start([...[...'abcdef'].flatMap((edit) => [echo(edit), echo('test')]), 'Done.']);
    expect(await outcome).toEqual(answered('Done.'));
    expect(promptOf(calls.at(-1))).not.toContain('same calls');
  });

  it.each(['error-in-stream', 'cut-stream'] as const)(
    'retries after %s, then fails over with its history',
    async (fail) => {
      const { outcome, calls } = await start([echo('a'), { fail }, { fail }, 'Done.']);
      expect(await outcome).toEqual(answered('Done.'));
      expect(calls.map(({ provider }) => first.startsWith(`${provider}:`))).toEqual([true, true, true, false]);
      expect(calls[3]!.results).toEqual(['a']);
    },
  );

  it('stops at the turn limit, and at the cost limit or else the token limit', async () => {
    let turn = 0;
    const script = () => ({ ...echo(`${turn++}`), usage: { output: 1000, cost: 0.01 } });
    const turns = await start(script, { settings: 'limits: { turns: 2 }' });
    expect(await turns.outcome).toMatchObject({ status: 'stopped', reason: expect.stringContaining('2 turns') });
    const cost = await start(script, { settings: 'limits: { run_cost_usd: 0.025, run_tokens: 2500 }' });
    expect(await cost.outcome).toMatchObject({
      reason: expect.stringContaining(first.startsWith('openai') ? 'run_tokens' : 'run_cost_usd'),
    });
    expect([turns.calls.length, cost.calls.length]).toEqual([2, 3]);
  });

  it('is cancelled in a tool, without another model call', async () => {
    const act = (_: string, signal: AbortSignal) => once(signal, 'abort').then(() => Promise.reject(signal.reason));
    const sameWords = 'Cancelled before it finished.';
    const { outcome, calls, events, controller } = await start([echo(sameWords, 'a')], {
      act: async (text, signal) => (text === sameWords ? text : act(text, signal)),
    });
    const results = () => events.flatMap((event) => (event.type === 'result' ? [event.result] : []));
    await until(() => results().length);
    controller.abort();
    expect(await outcome).toEqual({ status: 'cancelled' });
    expect(results().map(({ isCancelled }) => isCancelled)).toEqual([undefined, true]);
    expect(calls).toHaveLength(1);
  });

  it('compacts before the window is full, on the cached history, and goes on from the summary', async () => {
    const { outcome, calls } = await start(
      [{ ...echo('old result'), usage: { input: 9000 } }, 'The summary.', echo('new'), 'Done.'],
      {
        settings: `providers: { ${first.split(':')[0]}: { context_window: 10000 } }`,
      },
    );
    expect(await outcome).toEqual(answered('Done.'));
    expect(calls[1]).toMatchObject({ system: 'Work.', results: ['old result'] });
    expect(promptOf(calls[3])).toMatch(/The summary\..*The task\..*new/s);
    expect(promptOf(calls[3])).not.toContain('old result');
  });

  it('compacts when the provider says that the conversation no longer fits', async () => {
    const { outcome, calls } = await start((call) => {
      if (promptOf(call).length > 6000) return { fail: 'overflow' };
      if (call.tools.length === 0) return 'The summary.';
      return promptOf(call).includes('The summary.') ? 'Done.' : calling('echo', { text: 'x', times: 20_000 });
    });
    expect(await outcome).toEqual(answered('Done.'));
    expect(promptOf(calls.at(-1))).toContain('The task.');
  });

  it('fails clearly when nothing fits', async () => {
    expect(await (await start(() => ({ fail: 'overflow' }))).outcome).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('context window'),
    });
  });
});
