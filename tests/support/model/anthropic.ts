import {
  callLedger,
  checkBreakpoints,
  checkTools,
  demand,
  halves,
  namedEvent,
  newId,
  onlyFields,
  said,
  shown,
  sign,
  THOUGHT,
  textsOf,
} from './rules.ts';
import { claudeThinking } from './thinking.ts';
import type { Answer, Format, SeenCall, SeenMessage } from './types.ts';

export const anthropic: Format = {
  name: 'anthropic',
  read(body) {
    onlyFields(body, 'model max_tokens system tools messages thinking output_config stream cache_control metadata');
    demand(body.max_tokens > 0, 'max_tokens: Field required');
    checkBreakpoints(body, 'cache_control');
    const tools = (body.tools ?? []).map((tool: any) => ({
      name: tool.name,
      description: tool.description,
      parameters: tool.input_schema,
    }));
    checkTools(tools);
    const messages = readMessages(body);
    return { effort: readEffort(body), system: textsOf(body.system).join('\n\n'), tools, messages };
  },
  write,
  errorEvent: namedEvent({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }),
};

const blocksOf = ({ content }: any): any[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

const signature = (body: any, position: number, thinking: string) =>
  sign('anthropic', body.system, body.tools, body.messages.slice(0, position), thinking);

function readEffort(body: any) {
  const { types, efforts, byDefault } = claudeThinking(body.model);
  const { type, budget_tokens: budget } = body.thinking ?? {};
  const effort = body.output_config?.effort;
  demand(!type || types.includes(type), `"thinking.type.${type}" is not supported for this model`);
  demand(!effort || efforts.includes(effort), `This model does not support effort level '${effort}'`);
  if (type === 'enabled') {
    demand(budget >= 1024 && budget < body.max_tokens, 'thinking.budget_tokens must be from 1024 and below max_tokens');
    const asked = body.messages.findLastIndex(
      (message: any) => message.role === 'user' && blocksOf(message)[0].type !== 'tool_result',
    );
    const opening = body.messages[asked + 1];
    demand(
      !opening || blocksOf(opening)[0].type === 'thinking',
      'When `thinking` is enabled, a final `assistant` message must start with a thinking block',
    );
    return String(budget);
  }
  if (type === 'adaptive' || (!type && byDefault)) return effort;
  demand(!['xhigh', 'max'].includes(effort), `thinking cannot be turned off at effort '${effort}'`);
  return 'off';
}

function readMessages(body: any) {
  demand(body.messages?.[0]?.role === 'user', 'messages: the first message must use the "user" role');
  demand(body.messages.at(-1).role === 'user', 'This model does not support assistant message prefill');
  const ledger = callLedger(/^[a-zA-Z0-9_-]+$/);
  return body.messages.flatMap((message: any, position: number): SeenMessage[] => {
    onlyFields(message, 'role content');
    const blocks = blocksOf(message);
    const ofType = (type: string) => blocks.filter((block) => block.type === type);
    demand(blocks.length > 0, `messages.${position}: all messages must have non-empty content`);
    for (const { type } of blocks)
      demand(/^(text|image|thinking|redacted_thinking|tool_use|tool_result)$/.test(type), `unknown block ${type}`);
    const texts = textsOf(ofType('text'));

    if (message.role === 'user') {
      const results = ofType('tool_result').map((block, index) => {
        demand(block === blocks[index], `messages.${position}: tool_result blocks must come first`);
        ledger.result(block.tool_use_id);
        return { ...shown('tool', block.content, 'image'), isError: block.is_error === true };
      });
      ledger.settled();
      const rest = blocks.slice(results.length);
      return rest.length > 0 ? [...results, shown('user', rest, 'image')] : results;
    }

    ledger.settled();
    demand(ofType('image').length === 0, 'Image blocks are not permitted within assistant turns');
    demand(blocks.at(-1).type !== 'thinking', 'The final block in an assistant message cannot be `thinking`');
    for (const block of ofType('thinking')) {
      onlyFields(block, 'type thinking signature');
      demand(
        block.signature === signature(body, position, block.thinking),
        `messages.${position}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`,
      );
    }
    const calls = ofType('tool_use').map(({ id, name, input }) => {
      ledger.call(id, name);
      demand(input?.constructor === Object, 'tool_use.input: Input should be a valid dictionary');
      return { name, input };
    });
    return [{ ...said('assistant', texts), calls }];
  });
}

function write({ text, calls, stop, usage }: Answer, { body, effort }: SeenCall) {
  const blocks: { start: object; deltas: object[] }[] = [];
  if (effort !== 'off') {
    blocks.push({
      start: { type: 'thinking', thinking: '', signature: '' },
      deltas: [
        ...halves(THOUGHT).map((thinking) => ({ type: 'thinking_delta', thinking })),
        { type: 'signature_delta', signature: signature(body, body.messages.length, THOUGHT) },
      ],
    });
  }
  if (text) {
    blocks.push({
      start: { type: 'text', text: '' },
      deltas: halves(text).map((text) => ({ type: 'text_delta', text })),
    });
  }
  for (const { name, json } of calls) {
    blocks.push({
      start: { type: 'tool_use', id: newId('toolu_'), name, input: {} },
      deltas: (json === '{}' ? [''] : halves(json)).map((piece) => ({ type: 'input_json_delta', partial_json: piece })),
    });
  }
  const opening = {
    id: newId('msg_'),
    type: 'message',
    role: 'assistant',
    model: body.model,
    content: [],
    usage: {
      input_tokens: usage.input,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
      output_tokens: 1,
    },
  };
  const reason = stop === 'length' ? 'max_tokens' : (stop ?? (calls.length > 0 ? 'tool_use' : 'end_turn'));
  return {
    events: [
      { type: 'message_start', message: opening },
      { type: 'ping' },
      ...blocks.flatMap(({ start, deltas }, index) => [
        { type: 'content_block_start', index, content_block: start },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
    ].map(namedEvent),
    closing: [
      { type: 'message_delta', delta: { stop_reason: reason }, usage: { output_tokens: usage.output } },
      { type: 'message_stop' },
    ].map(namedEvent),
  };
}
