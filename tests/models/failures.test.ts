import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { UserError } from '../../src/base/errors.ts';
import { failureFrom } from '../../src/models/failure.ts';
import { ContextOverflow } from '../../src/models/types.ts';
import {
  CLAUDE,
  custom,
  delta,
  EVERY_PROVIDER,
  failureOf,
  GEMINI,
  GPT,
  inTurn,
  ROUTED,
  scripted,
  sse,
} from './harness.ts';

const FALLBACK = 'openai:gpt-6-luna';

describe.each(EVERY_PROVIDER)('%s', (model) => {
  test.each(['overloaded', 'rate-limit', 'error-in-stream', 'cut-stream'] as const)(
    'is retried after %s',
    async (fail) => {
      const { ask } = await scripted(inTurn({ fail }, 'Yes.'));
      const onRetry = vi.fn();
      expect(await ask([model, FALLBACK], { onRetry })).toMatchObject({ model, message: { text: 'Yes.' } });
      expect(onRetry.mock.calls).toMatchObject([[{ failed: model, next: model }]]);
    },
  );

  test.each([
    ['overloaded', 3, 'is overloaded'],
    ['quota', 1, 'no credit'],
    ['unknown-model', 1, 'no such model'],
  ] as const)('fails over after %s, tried %i times', async (fail, tries, reason) => {
    const { ask, server } = await scripted((call) => (call.model === 'gpt-6-luna' ? 'Yes.' : { fail }));
    const onRetry = vi.fn();
    expect((await ask([model, FALLBACK], { onRetry })).model).toBe(FALLBACK);
    expect(server.calls).toHaveLength(tries + 1);
    expect(onRetry).toHaveBeenLastCalledWith({
      failed: model,
      next: FALLBACK,
      reason: expect.stringContaining(reason),
    });
  });

  test('is hung up on when it goes silent', async () => {
    const { ask, server } = await scripted(() => ({ fail: 'silence' }), { timeoutSeconds: 0.5, maxRetries: 0 });
    expect((await failureOf(ask(model))).message).toContain('sent nothing for 0.5 seconds');
    await vi.waitFor(() => expect(server.calls[0]!.signal.aborted).toBe(true));
  });

  test('reports an overflow without failing over', async () => {
    const { ask, server } = await scripted(() => ({ fail: 'overflow' }));
    await expect(ask([model, FALLBACK])).rejects.toBeInstanceOf(ContextOverflow);
    expect(server.calls).toHaveLength(1);
  });

  test('is hung up on when cancelled, without failing over', async () => {
    const { ask, server } = await scripted(() => ({ text: 'Never', after: new Promise(() => {}) }));
    const run = new AbortController();
    const reason = new Error('Stopped');
    await expect(ask([model, FALLBACK], { signal: run.signal, onStart: () => run.abort(reason) })).rejects.toBe(reason);
    await vi.waitFor(() => expect(server.calls.map(({ signal }) => signal.aborted)).toEqual([true]));
  });
});

test('when no model answers, each has its cause and fix', async () => {
  const { ask, providers } = await scripted(() => ({ fail: 'unknown-model' }));
  for (const name of ['anthropic', 'openai', 'google']) providers.get(name)!.apiKey = 'mistyped-key';
  providers.get('openrouter')!.apiKey = undefined;
  const error = await failureOf(ask([CLAUDE, GPT, GEMINI, ROUTED, 'local:qwem', 'acme:one']));
  expect(error).toBeInstanceOf(UserError);
  expect(error.message.split('\n')).toEqual([
    'No model could answer.',
    `- \`${CLAUDE}\`: anthropic did not accept the API key. Set ANTHROPIC_API_KEY to a valid key.`,
    `- \`${GPT}\`: openai did not accept the API key. Set OPENAI_API_KEY to a valid key.`,
    `- \`${GEMINI}\`: google did not accept the API key. Set GOOGLE_API_KEY to a valid key.`,
    `- \`${ROUTED}\`: the provider openrouter has no key (OPENROUTER_API_KEY is not set).`,
    "- `local:qwem`: local has no such model for this account. Check the model's name.",
    "- `acme:one`: there is no provider called acme. Check the model's name.",
  ]);
});

test('a key pasted with a typographic character is a wrong key', async () => {
  const { ask, providers } = await scripted(() => 'Yes.');
  providers.get('openai')!.apiKey = '“scripted-openai-key”';
  await expect(ask(GPT)).rejects.toThrow('Set OPENAI_API_KEY to a valid key');
});

describe('a model that is down', () => {
  test('is passed over for a minute, then gets one try, and leads again once it answers', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const { ask, server } = await scripted((call) => (call.provider === 'anthropic' ? { fail: 'overloaded' } : 'Yes.'));
    const tried = async (secondsLater: number) => {
      vi.setSystemTime(Date.now() + secondsLater * 1000);
      await ask([CLAUDE, GPT]);
      return server.calls.splice(0).map(({ provider }) => provider);
    };
    expect(await tried(0)).toEqual(['anthropic', 'anthropic', 'anthropic', 'openai']);
    expect(await tried(59)).toEqual(['openai']);
    expect(await tried(2)).toEqual(['anthropic', 'openai']);
    server.script = inTurn('Yes.', { fail: 'overloaded' }, 'Yes.');
    expect(await tried(61)).toEqual(['anthropic']);
    expect(await tried(0)).toEqual(['anthropic', 'anthropic']);
  });

  test('is still tried when nothing else answers', async () => {
    const { ask } = await scripted(inTurn({ fail: 'quota' }, 'Yes.', { fail: 'quota' }, 'Yes.'));
    expect((await ask([CLAUDE, GPT])).model).toBe(GPT);
    expect((await ask([CLAUDE, GPT])).model).toBe(CLAUDE);
  });

  test('is not one that refused a single request', async () => {
    const { ask } = await scripted((call) =>
      call.provider === 'anthropic' && call.system === 'Odd.' ? Promise.reject(new Error('Bad schema')) : 'Yes.',
    );
    expect((await ask([CLAUDE, GPT], { system: 'Odd.' })).model).toBe(GPT);
    expect((await ask([CLAUDE, GPT])).model).toBe(CLAUDE);
  });
});

describe('retry-after', () => {
  const limited = async (after: string) => {
    const requests = vi.fn((_, response) => response.writeHead(429, { 'retry-after': after }).end());
    return { requests, ...(await custom('openai', requests, { maxRetries: 2 })) };
  };

  test.each(['3600', 'Fri, 01 Jan 2100 00:00:00 GMT'])('of %s is too long to wait for', async (after) => {
    const { ask, requests } = await limited(after);
    await expect(ask('custom:model')).rejects.toThrow('limiting the rate');
    expect(requests).toHaveBeenCalledOnce();
  });

  test.each([
    ['[{"error":{"code":429,"message":"Quota exceeded.","details":[{"retryDelay": "23s"}]}}]', 23_000],
    ['[{"error":{"code":429,"message":"Quota exceeded. Please retry in 41.5s."}}]', 41_500],
    [{ code: 'rate_limit_exceeded', message: 'Rate limit reached. Please try again in 820ms.' }, 820],
    [{ code: 'rate_limit_exceeded', message: 'Rate limit reached. Please try again later.' }, undefined],
  ])('is read from the body %j', (body, retryAfterMs) => {
    expect(failureFrom(body)).toMatchObject({ kind: 'rate-limit', retryAfterMs });
  });

  test("of two minutes is waited for while other calls hold OpenRouter's credit", async () => {
    const error = { code: 402, message: 'Too much in flight', metadata: { reason: 'in_flight_budget_exhausted' } };
    const { ask } = await custom(
      'openrouter',
      (_, response) => response.writeHead(402, { 'retry-after': '120' }).end(JSON.stringify({ error })),
      { maxRetries: 1 },
    );
    const run = new AbortController();
    const waiting = ask('custom:model', { signal: run.signal, onRetry: ({ reason }) => run.abort(reason) });
    await expect(waiting).rejects.toMatch(/too little credit for this many calls at once/);
  });

  test('is waited for, until the run is cancelled', async () => {
    const { ask, requests } = await limited('50');
    const run = new AbortController();
    const onRetry = () => void setTimeout(() => run.abort('stopped'), 100);
    await expect(ask('custom:model', { signal: run.signal, onRetry })).rejects.toBe('stopped');
    expect(requests).toHaveBeenCalledOnce();
  });
});

test('keep-alive comments are not silence', async () => {
  const { ask } = await custom(
    'openrouter',
    (_, response) => {
      const ticker = setInterval(() => response.write(': waiting\n\n'), 50);
      setTimeout(() => {
        clearInterval(ticker);
        response.end(sse(delta({ content: 'Yes.' }, 'stop')));
      }, 1200);
    },
    { timeoutSeconds: 0.8 },
  );
  expect((await ask('custom:model')).message.text).toBe('Yes.');
});

describe.each(['anthropic', 'openai', 'openrouter'] as const)('an odd server of type %s', (type) => {
  const JSON_TYPE = { 'content-type': 'application/json' };
  const leak =
    'Bad schema from http://gateway.corp/v1 via llm-proxy:4000 with custom-secret-key: {"request": "all of it"}';

  test.each([
    [
      'an error as the body of a 200',
      200,
      JSON_TYPE,
      '{"error":{"code":402,"message":"Insufficient credits"}}',
      'no credit',
    ],
    ['a web page', 200, { 'content-type': 'text/html' }, '<html>Sign in</html>', 'base URL'],
    ['a missing route', 404, {}, '404 page not found', 'base URL'],
    ['a redirect', 307, { location: '/elsewhere' }, '', 'base URL'],
    ["a gateway's error page", 502, {}, '<html>upstream gateway.corp is down</html>', 'overloaded or failing'],
    ['a stream that is not JSON', 200, {}, 'event: message_start\ndata: {oops\n\n', 'broke off'],
    [
      'a refusal full of internals',
      400,
      JSON_TYPE,
      JSON.stringify({ error: { message: leak } }),
      '"Bad schema from [address] via [address] with [redacted]:"',
    ],
  ])('that sends %s gets a message fit for a public thread', async (_, status, headers, body, expected) => {
    const requests = vi.fn((_, response) => response.writeHead(status, headers).end(body));
    const { message } = await failureOf((await custom(type, requests)).ask('custom:model'));
    expect(message).toContain(expected);
    expect(message).not.toMatch(/secret|corp|127\.0|[{<]/);
    expect(requests).toHaveBeenCalledOnce();
  });

  test('that never answers is given up on', async () => {
    const { ask } = await custom(type, () => {}, { timeoutSeconds: 0.1 });
    await expect(ask('custom:model')).rejects.toThrow('sent nothing');
  });

  test('that drops the connection is named without its address', async () => {
    const { ask } = await custom(type, (request) => request.socket.destroy());
    const { message } = await failureOf(ask('custom:model'));
    expect(message).toMatch(/custom could not be reached \([A-Z_]+\)/);
    expect(message).not.toContain('127.0');
  });
});

test("an upstream's overflow inside an OpenRouter stream is an overflow", async () => {
  const error = {
    code: 400,
    message: 'Provider returned error',
    metadata: { raw: '{"error":{"message":"prompt is too long"}}' },
  };
  const { ask } = await custom('openrouter', (_, response) => response.end(sse({ error })));
  await expect(ask('custom:model')).rejects.toBeInstanceOf(ContextOverflow);
});

describe('what trying again cannot mend', () => {
  const failed = (code: string, message: string) =>
    sse({ type: 'response.failed', response: { error: { code, message } } });
  const event = (type: string, message: string) => sse({ type: 'error', error: { type, message } });
  const error = (code: number, message: string, rest = {}) => JSON.stringify({ error: { code, message, ...rest } });
  const quoting = { metadata: { flagged_input: 'if (rate_limit) throw authentication_error' } };

  test.each([
    ['openai', 200, failed('cyber_policy', 'Possible cybersecurity risk.'), 'content filter'],
    ['openai', 200, failed('invalid_prompt', 'Invalid prompt.'), 'refused the request: "Invalid prompt."'],
    ['anthropic', 200, event('invalid_request_error', 'Output blocked by content filtering policy'), 'content filter'],
    ['anthropic', 200, event('invalid_request_error', 'Bad block'), 'refused the request: "Bad block"'],
    ['openrouter', 403, error(403, 'Your input was flagged.', quoting), 'content filter'],
    ['openrouter', 200, `data: ${error(502, 'This content was flagged.')}`, 'content filter'],
  ] as const)('on %s, a %i with %s ends one request and leaves the model first', async (type, status, body, reason) => {
    const requests = vi.fn((_, response) => response.writeHead(status).end(body));
    const { ask } = await custom(type, requests, { maxRetries: 2 });
    expect((await failureOf(ask('custom:model'))).message).toContain(reason);
    expect(requests).toHaveBeenCalledOnce();
    const onRetry = vi.fn();
    await failureOf(ask(['custom:model', 'custom:other'], { onRetry }));
    expect(onRetry.mock.calls).toMatchObject([[{ failed: 'custom:model', next: 'custom:other' }]]);
  });

  test.each([
    ['anthropic', 200, event('billing_error', 'Check your payment details')],
    ['openrouter', 403, error(403, 'Budget limit exceeded (monthly limit).')],
    ['google', 429, error(429, 'Please retry in 1s.', { details: [{ violations: [{ quotaId: 'RequestsPerDay' }] }] })],
  ] as const)('on %s, a %i with %s is a spent limit', async (type, status, body) => {
    const requests = vi.fn((_, response) => response.writeHead(status).end(body));
    const { ask } = await custom(type, requests, { maxRetries: 2 });
    await expect(ask('custom:model')).rejects.toThrow('raise the limit');
    expect(requests).toHaveBeenCalledOnce();
  });
});
