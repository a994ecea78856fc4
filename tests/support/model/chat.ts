import {
  callLedger,
  checkBreakpoints,
  checkTools,
  demand,
  flaggedResult,
  halves,
  newId,
  onlyFields,
  parseArguments,
  said,
  shown,
  sign,
  THOUGHT,
  textsOf,
} from './rules.ts';
import { geminiEfforts, localEfforts, openrouterEfforts } from './thinking.ts';
import type { Answer, Format, ProviderName, SeenCall, SeenMessage } from './types.ts';

const DIALECTS: Partial<Record<ProviderName, { fields: string; message: string; efforts(model: string): string[] }>> = {
  openrouter: {
    fields: 'reasoning session_id provider cache_control',
    message: 'reasoning_details',
    efforts: openrouterEfforts,
  },
  google: { fields: 'reasoning_effort', message: '', efforts: geminiEfforts },
  local: { fields: 'reasoning_effort', message: 'reasoning reasoning_content', efforts: localEfforts },
};

const SKIP_SIGNATURE = 'skip_thought_signature_validator';

const event = (data: object) => `data: ${JSON.stringify(data)}\n\n`;
const chunk = (delta: object, finish_reason: string | null = null) =>
  event({ object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason }] });

export const chat: Format = {
  name: 'chat',
  read(body, provider) {
    const dialect = DIALECTS[provider]!;
    onlyFields(body, `model messages tools stream stream_options max_tokens max_completion_tokens ${dialect.fields}`);
    for (const message of body.messages) onlyFields(message, `role content tool_calls tool_call_id ${dialect.message}`);
    demand((body.session_id ?? '').length <= 256, 'session_id: at most 256 characters');
    demand(body.tools?.length !== 0, "Invalid 'tools': empty array");
    demand(
      provider === 'openrouter' || !JSON.stringify(body).includes('"cache_control":{'),
      'Unknown name "cache_control"',
    );
    checkBreakpoints(body, 'cache_control');
    const effort = body.reasoning?.effort ?? body.reasoning_effort;
    demand(
      !effort || dialect.efforts(body.model).includes(effort),
      `Reasoning effort '${effort}' is not supported by this model`,
    );
    const tools = (body.tools ?? []).map((tool: any) => tool.function);
    checkTools(tools);
    if (provider === 'google') for (const { parameters } of tools) checkGeminiSchema(parameters);
    checkSignatures(body, provider);
    const [first] = body.messages;
    const system = first?.role === 'system' ? textsOf(first.content).join('\n\n') : '';
    return {
      effort: effort === 'none' ? 'off' : effort,
      system,
      tools,
      messages: readMessages(body.messages.slice(system ? 1 : 0)),
    };
  },
  write,
  errorEvent: event({
    error: { code: 502, message: 'Provider disconnected', metadata: { error_type: 'provider_unavailable' } },
    choices: [{ index: 0, delta: { content: '' }, finish_reason: 'error' }],
  }),
};

function checkGeminiSchema({ properties = {}, items = [], anyOf = [], ...rest }: any) {
  const bounds = 'minimum maximum minLength maxLength minItems maxItems minProperties maxProperties';
  onlyFields(rest, `type format title description nullable enum required pattern example default ${bounds}`);
  for (const schema of [Object.values(properties), items, anyOf].flat()) checkGeminiSchema(schema);
}

function readMessages(messages: any[]) {
  demand(messages[0]?.role === 'user', 'The conversation must start with a user message');
  demand(messages.at(-1).role !== 'assistant', 'The conversation must not end with an assistant message');
  const ledger = callLedger(/^[a-zA-Z0-9_-]{1,40}$/);
  const seen = messages.map(({ role, content, tool_calls, tool_call_id }, position): SeenMessage => {
    if (role === 'tool') {
      ledger.result(tool_call_id);
      return flaggedResult(content);
    }
    ledger.settled();
    demand(role !== messages[position - 1]?.role, 'Conversation roles must alternate');
    demand(tool_calls?.length !== 0, "Invalid 'tool_calls': empty array");
    demand(tool_calls || content?.length > 0, 'A message must have content or tool calls');
    if (role === 'user') return shown('user', content, 'image_url');
    const calls = (tool_calls ?? []).map(({ id, function: { name, arguments: json } }: any) => {
      ledger.call(id, name);
      return { name, input: parseArguments(json) };
    });
    return { ...said('assistant', textsOf(content)), calls };
  });
  ledger.settled();
  return seen;
}

/** Claude's signatures are bound to the conversation so far. The others only say which model wrote them. */
const signature = (body: any, position: number, text = THOUGHT) =>
  sign(body.model, text, body.model.startsWith('anthropic/') && [body.tools, body.messages.slice(0, position)]);

function checkSignatures(body: any, provider: ProviderName) {
  const gemini = provider !== 'local' && /gemini-[3-9]/.test(body.model);
  const asked = body.messages.findLastIndex((message: any) => message.role === 'user');
  for (const [position, { tool_calls = [], reasoning_details = [] }] of body.messages.entries()) {
    const extras = tool_calls.map((call: any) => call.extra_content?.google?.thought_signature);
    demand(provider === 'google' || !extras.some(Boolean), 'extra_content: Extra inputs are not permitted');
    const signed = [...extras.filter(Boolean).map((data: string) => ({ data })), ...reasoning_details];
    for (const { data, signature: given = data, text } of signed) {
      demand(
        given === signature(body, position, text) || (gemini && given === SKIP_SIGNATURE),
        'Invalid `signature` in `thinking` block',
      );
    }
    demand(
      !gemini || position < asked || tool_calls.length === 0 || extras[0] || reasoning_details.length > 0,
      'Function call is missing a thought_signature in functionCall parts.',
    );
  }
}

function write({ text, calls, stop, usage }: Answer, { provider, body, effort }: SeenCall) {
  const signed = signature(body, body.messages.length);
  const events = [chunk({ role: 'assistant', content: '' })];
  if (effort !== 'off' && provider === 'openrouter') {
    const detail = (fields: object) => chunk({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    events.push(
      ': OPENROUTER PROCESSING\n\n',
      ...halves(THOUGHT).map((text) => detail({ text })),
      detail({ signature: signed }),
    );
  }
  if (effort && effort !== 'off' && provider === 'local') {
    events.push(...halves(THOUGHT).map((reasoning_content) => chunk({ reasoning_content })));
  }
  events.push(...halves(text).map((content) => chunk({ content })));
  for (const [index, { name, json }] of calls.entries()) {
    const call = { id: newId('call_'), type: 'function' };
    // Gemini sends each call whole, without an index, and signs only the first.
    const extra = index === 0 && { extra_content: { google: { thought_signature: signed } } };
    const deltas =
      provider === 'google'
        ? [{ ...call, function: { name, arguments: json }, ...extra }]
        : [
            { ...call, index, function: { name, arguments: '' } },
            ...halves(json).map((piece) => ({ index, function: { arguments: piece } })),
          ];
    events.push(...deltas.map((delta) => chunk({ tool_calls: [delta] })));
  }
  const natural = calls.length > 0 && provider !== 'google' ? 'tool_calls' : 'stop';
  const closing = [chunk({}, stop === 'refusal' ? 'content_filter' : (stop ?? natural))];
  if (provider === 'openrouter' || body.stream_options?.include_usage) {
    const prompt = usage.input + usage.cacheRead + usage.cacheWrite;
    const counts = {
      prompt_tokens: prompt,
      prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
      completion_tokens: usage.output,
      total_tokens: prompt + usage.output,
      cost: provider === 'openrouter' ? usage.cost : undefined,
    };
    closing.push(event({ choices: [], usage: counts }));
  }
  return { events, closing: [...closing, 'data: [DONE]\n\n'] };
}
