import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Message } from '../../src/models/types.ts';
import {
  answered,
  CLAUDE,
  custom,
  delta,
  EVERY_PROVIDER,
  GPT,
  inTurn,
  READ,
  READ_FILE,
  ROUTED,
  scripted,
  sse,
  user,
} from './harness.ts';

describe.each(EVERY_PROVIDER)('%s', (model) => {
  test('streams a reply to a prompt whose parts stay apart', async () => {
    const { ask, server } = await scripted(() => 'Safe ✅ to merge.');
    const deltas: string[] = [];
    const reply = await ask(model, {
      messages: [user('The diff', ' '), user('The question')],
      onText: (text) => deltas.push(text),
    });
    expect(reply).toMatchObject({ model, stop: 'done', message: { text: 'Safe ✅ to merge.', calls: [] } });
    expect(deltas).toEqual(['Safe ✅ t', 'o merge.']);
    expect(server.calls).toMatchObject([
      {
        model: model.replace(/^\w+:/, ''),
        system: 'You review code.',
        tools: [READ_FILE],
        messages: [{ role: 'user', parts: ['The diff', 'The question'] }],
      },
    ]);
  });

  test('runs a tool loop with parallel, empty and malformed calls', async () => {
    const calls = [READ, { name: 'ls', input: {} }, { name: 'read_file', input: '{"path": "a' }];
    const { ask, server } = await scripted(inTurn({ text: 'Looking.', calls }, 'Done.'));
    const { message } = await ask(model);
    expect(message.calls.map((call) => call.arguments)).toEqual(['{"path":"café.md"}', '{}', '{"path": "a']);

    const results = message.calls.map(({ id }, index) => ({
      callId: id,
      text: ['text', '', 'not JSON'][index]!,
      isError: index === 2,
    }));
    await ask(model, {
      messages: [user('Is this safe?'), message, { role: 'tool', results: results.toReversed() }, user('Hurry.')],
    });
    expect(server.rejections).toEqual([]);
    expect(server.calls[1]!.messages.slice(1)).toMatchObject([
      {
        role: 'assistant',
        text: 'Looking.',
        calls: [READ, { input: {} }, { input: { malformed_arguments: '{"path": "a' } }],
      },
      { role: 'tool', text: 'text', isError: false },
      { role: 'tool', text: '(no output)', isError: false },
      { role: 'tool', text: 'not JSON', isError: true },
      { role: 'user', text: 'Hurry.' },
    ]);
  });

  test('reports a reply that was cut off, and drops the calls of a refused one', async () => {
    const { ask } = await scripted(
      inTurn(
        { calls: [{ name: 'ls', input: '{"pa' }], stop: 'length' },
        { text: 'No.', calls: [READ], stop: 'refusal' },
      ),
    );
    expect(await ask(model)).toMatchObject({ stop: 'length', message: { calls: [{ arguments: '{"pa' }] } });
    expect(await ask(model)).toMatchObject({ stop: 'refusal', message: { text: 'No.', calls: [] } });
  });

  test('counts cached input apart from the rest', async () => {
    const { ask } = await scripted(() => ({
      text: 'Yes.',
      usage: { input: 10, output: 20, cacheRead: 300, cacheWrite: 40 },
    }));
    expect((await ask(model)).usage).toMatchObject({
      inputTokens: 10,
      outputTokens: 20,
      cacheReadTokens: 300,
      cacheWriteTokens: 40,
    });
  });

  test('estimates usage that is reported as zero', async () => {
    const { ask } = await scripted(() => ({ text: 'word'.repeat(100), usage: { input: 0, output: 0 } }));
    expect((await ask(model)).usage.outputTokens).toBeGreaterThanOrEqual(100);
  });

  test('says once that the reply has begun, before the rest arrives', async () => {
    const onStart = vi.fn();
    const { ask } = await scripted(() => ({
      text: 'Yes.',
      after: vi.waitUntil(() => onStart.mock.calls.length, 10_000),
    }));
    expect((await ask(model, { onStart })).message.text).toBe('Yes.');
    expect(onStart).toHaveBeenCalledOnce();
  });

  test('takes nothing from the environment', async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const debug = vi.spyOn(console, 'debug');
    onTestFinished(() => debug.mockRestore());
    for (const name of [
      'ANTHROPIC_AUTH_TOKEN',
      'ANTHROPIC_API_KEY',
      'OPENAI_API_KEY',
      'OPENAI_ORG_ID',
      'OPENAI_PROJECT_ID',
    ]) {
      vi.stubEnv(name, 'stray');
    }
    for (const sdk of ['ANTHROPIC', 'OPENAI']) {
      vi.stubEnv(`${sdk}_CUSTOM_HEADERS`, 'X-Extra: stray\nAuthorization: stray');
      vi.stubEnv(`${sdk}_LOG`, 'debug');
    }
    const { ask, server } = await scripted(() => 'Yes.');
    await ask(model);
    expect(JSON.stringify(server.calls[0]!.headers)).not.toContain('stray');
    expect(debug).not.toHaveBeenCalled();
  });
});

describe('cache marks', () => {
  const marked = (value: any): string[] =>
    value?.cache_control || value?.prompt_cache_breakpoint
      ? [value.text ?? value.content]
      : typeof value === 'object'
        ? Object.values(value ?? {}).flatMap(marked)
        : [];
  const briefing: Message = {
    role: 'user',
    parts: [{ text: 'Rules', shared: true }, { text: 'Diff', shared: true }, { text: 'Charter' }],
  };

  test.each([CLAUDE, ROUTED])('%s marks the system prompt, shared parts and the last two tails', async (model) => {
    const { ask, server } = await scripted(inTurn({ calls: [READ] }, { calls: Array(30).fill(READ) }, 'Done.'));
    const messages: Message[] = [briefing];
    for (let step = 0; step < 3; step++) messages.push(...answered(await ask(model, { messages })));
    expect(server.rejections).toEqual([]);
    expect(server.calls.map(({ body }) => marked(body))).toEqual([
      ['You review code.', 'Rules', 'Diff', 'Charter'],
      ['You review code.', 'Diff', 'Charter', 'result 0'],
      ['You review code.', 'Diff', 'result 0', 'result 29'],
    ]);
  });

  test('OpenAI gets marks from GPT-5.6 on, and stores nothing', async () => {
    const { ask, server } = await scripted(() => 'Done.');
    for (const model of [GPT, 'openai:gpt-5.5']) await ask(model, { messages: [briefing] });
    expect(server.calls.map(({ body }) => marked(body))).toEqual([['You review code.', 'Rules', 'Diff'], []]);
    expect(server.calls[0]!.body).toMatchObject({ store: false, tools: [{ strict: false }] });
  });

  test.each([
    [GPT, 'prompt_cache_key'],
    [ROUTED, 'session_id'],
  ])('%s gets a stable %s for a cache key of any length', async (model, field) => {
    const { ask, server } = await scripted(() => 'Done.');
    for (const cacheKey of ['a'.repeat(300), 'a'.repeat(300), 'a'.repeat(301)]) await ask(model, { cacheKey });
    const [first, same, other] = server.calls.map(({ body }) => body[field]);
    expect(same).toBe(first);
    expect(other).not.toBe(first);
  });
});

describe('cost', () => {
  const usage = { input: 1000, cacheRead: 10_000, cacheWrite: 2000, output: 500 };

  test.each([
    [CLAUDE, usage, 0.013],
    ['anthropic:claude-opus-5-6', usage, 0.026],
    ['anthropic:claude-haiku-5-5', { input: 0, cacheRead: 100_000, output: 1000 }, 0.0015],
    ['anthropic:claude-haiku-5-5', { input: 0, cacheRead: 200_000, output: 1000 }, 0.0125],
    [ROUTED, { ...usage, cost: 0.42 }, 0.42],
    [ROUTED, { ...usage, cost: 0 }, 0],
    [ROUTED, usage, 0.0007],
  ])('%s with %o costs $%d', async (model, usage, cost) => {
    const { ask } = await scripted(() => ({ text: 'Yes.', usage }));
    expect((await ask(model)).usage.costUsd).toBeCloseTo(cost, 9);
  });

  test('is null where the price is unknown', async () => {
    const { ask } = await scripted(() => 'Yes.');
    for (const model of [GPT, 'anthropic:claude-sonnet-7']) expect((await ask(model)).usage.costUsd).toBeNull();
  });

  test("goes by the operator's price first", async () => {
    const prices = {
      [ROUTED]: { input: 1, output: 2, cache_read: 0.5, cache_write: 3 },
      [GPT]: { input: 1, output: 2 },
    };
    const { ask } = await scripted(() => ({ text: 'Yes.', usage: { ...usage, cost: 9 } }), { prices });
    expect((await ask(ROUTED)).usage.costUsd).toBeCloseTo(0.013, 9);
    expect((await ask(GPT)).usage.costUsd).toBeCloseTo(0.0145, 9);
  });
});

describe('Chat Completions dialects', () => {
  const reply = async (...chunks: object[]) => {
    const { ask } = await custom('openai-compatible', (_, response) => response.end(sse(...chunks)));
    return ask('custom:model');
  };
  const call = (fields: object, name?: string, json?: string) =>
    delta({ tool_calls: [{ ...fields, function: { name, arguments: json } }] });

  test('content that comes as blocks gives their text, without the thinking', async () => {
    const text = (text: string) => ({ type: 'text', text });
    const { message } = await reply(
      delta({ content: [{ type: 'thinking', thinking: [text('Hmm.')] }] }),
      delta({ content: [{ type: 'reasoning', text: 'Well.' }, text('It is')] }),
      delta({ content: ' safe.' }, 'stop'),
    );
    expect(message.text).toBe('It is safe.');
  });

  test.each([
    [
      'interleave',
      [
        call({ index: 0, id: 'a' }, 'ls', '{"n"'),
        call({ index: 1, id: 'b' }, 'ls', '{"n":2}'),
        call({ index: 0 }, undefined, ':1}'),
      ],
    ],
    ['share an index', [call({ index: 0, id: 'a' }, 'ls', '{"n":1}'), call({ index: 0, id: 'b' }, 'ls', '{"n":2}')]],
    ['share an id', [call({ index: 0, id: 'a' }, 'ls', '{"n":1}'), call({ index: 1, id: 'a' }, 'ls', '{"n":2}')]],
    ['have no index or id', [call({}, 'ls', '{"n"'), call({}, undefined, ':1}'), call({}, 'ls', '{"n":2}')]],
    [
      'repeat their name',
      [
        call({ index: 0, id: 'a' }, 'ls', '{"n"'),
        call({ index: 0, id: 'a' }, 'ls', ':1}'),
        call({ index: 1 }, 'ls', '{"n":2}'),
      ],
    ],
  ])('calls that %s stay apart, with an id each', async (_, chunks) => {
    const { calls } = (await reply(...chunks, delta({}, 'stop'))).message;
    expect(calls.map((call) => [call.name, call.arguments])).toEqual([
      ['ls', '{"n":1}'],
      ['ls', '{"n":2}'],
    ]);
    expect(new Set(calls.map(({ id }) => id).filter(Boolean)).size).toBe(2);
  });

  test('usage is estimated when none is reported', async () => {
    const { usage } = await reply(delta({ content: 'word'.repeat(100) }, 'stop'));
    expect(usage.inputTokens).toBeGreaterThan(10);
    expect(usage.outputTokens).toBeGreaterThanOrEqual(100);
  });

  test('thinking that only the total counts, and an upstream charge, are included', async () => {
    const usage = {
      prompt_tokens: 10,
      completion_tokens: 5,
      total_tokens: 115,
      cost: 0.25,
      is_byok: true,
      cost_details: { upstream_inference_cost: 2 },
    };
    expect((await reply(delta({ content: 'Yes.' }, 'stop'), { usage })).usage).toMatchObject({
      outputTokens: 105,
      costUsd: 2.25,
    });
  });
});

test("the context window is the operator's, else the model's, else a cautious guess", async () => {
  const { models, providers } = await scripted(() => '');
  const names = [CLAUDE, 'anthropic:claude-haiku-4-5-20251001', GPT, 'openrouter:acme/new', 'local:gpt-oss:20b'];
  expect(names.map(models.contextWindow)).toEqual([1_000_000, 200_000, 922_000, 128_000, 32_768]);
  providers.get('anthropic')!.contextWindow = 50_000;
  expect(models.contextWindow(CLAUDE)).toBe(50_000);
});

test("Claude's redacted thinking goes back unchanged and in its place", async () => {
  const blocks = [
    { type: 'redacted_thinking', data: 'opaque' },
    { type: 'thinking', thinking: '', signature: 'signed' },
    { type: 'tool_use', id: 'toolu_1', name: 'read_file', input: {} },
  ];
  const bodies = [];
  const { ask } = await custom('anthropic', async (request, response) => {
    bodies.push(await json(request));
    const starts = blocks.map((content_block, index) => ({ type: 'content_block_start', index, content_block }));
    response.end(sse(...starts, { type: 'message_stop' }));
  });
  await ask('custom:claude', { messages: [user('Is this safe?'), ...answered(await ask('custom:claude'))] });
  expect(bodies[1].messages[1].content).toEqual(blocks);
});

test.each(EVERY_PROVIDER)('an empty reply from %s is one, and the conversation goes on after it', async (model) => {
  const { ask } = await scripted(inTurn('', 'Yes.'));
  const { message, stop } = await ask(model);
  expect([message.text, message.calls, stop]).toEqual(['', [], 'done']);
  expect((await ask(model, { messages: [user('Is this safe?'), message, user('Well?')] })).message.text).toBe('Yes.');
});
