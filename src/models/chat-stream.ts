import { z } from 'zod';
import { CallFailure, cutShort } from './failure.ts';
import type { Usage } from './types.ts';
import { type Piece, splitInput, type WireReply, type WireRequest } from './wire.ts';

const string = z.string().nullish();
const number = z.number().nullish();

const callDelta = z.object({
  index: number,
  id: string,
  function: z.object({ name: string, arguments: string }).nullish(),
  extra_content: z.unknown().optional(),
});

const reasoningDetail = z.looseObject({
  type: string,
  index: number,
  text: string,
  summary: string,
  signature: string,
});

const usageSchema = z.object({
  prompt_tokens: number,
  completion_tokens: number,
  total_tokens: number,
  prompt_tokens_details: z.object({ cached_tokens: number, cache_write_tokens: number }).nullish(),
  cost: number,
  is_byok: z.boolean().nullish(),
  cost_details: z.object({ upstream_inference_cost: number }).nullish(),
});

/** Mistral and Databricks send a list of blocks once a model thinks. Only its text blocks are the answer. */
const textOfBlocks = z
  .array(z.object({ type: string, text: string }))
  .transform((blocks) => blocks.map(({ type, text }) => (type === 'text' ? text : '')).join(''));

const deltaSchema = z.object({
  content: string.or(textOfBlocks),
  refusal: string,
  reasoning: string,
  reasoning_content: string,
  reasoning_details: z.array(reasoningDetail).nullish(),
  tool_calls: z.array(callDelta).nullish(),
});

/** Every server has its own dialect, so nothing here is sure to be present. */
const chunkSchema = z.object({
  choices: z.array(z.object({ delta: deltaSchema.nullish(), finish_reason: string })).nullish(),
  usage: usageSchema.nullish(),
});

type ReasoningDetail = z.infer<typeof reasoningDetail>;
type OpenCall = { index: number | null | undefined; piece: Extract<Piece, { type: 'call' }> };

/** Puts a streamed Chat Completions reply together. */
export async function readChat(
  chunks: AsyncIterable<unknown>,
  { type, onEvent, onText }: WireRequest,
): Promise<WireReply> {
  const texts = { content: '', refusal: '', reasoning: '', reasoning_content: '' };
  const details: ReasoningDetail[] = [];
  const calls: OpenCall[] = [];
  let finish: string | undefined;
  let usage: Usage | undefined;
  for await (const raw of chunks) {
    onEvent();
    const chunk = chunkSchema.parse(raw);
    const { delta, finish_reason } = chunk.choices?.[0] ?? {};
    for (const field of Object.keys(texts) as (keyof typeof texts)[]) texts[field] += delta?.[field] ?? '';
    if (delta?.content) onText(delta.content);
    for (const fragment of delta?.reasoning_details ?? []) addDetail(details, fragment);
    for (const fragment of delta?.tool_calls ?? []) addToCall(calls, fragment);
    if (finish_reason) finish = finish_reason;
    if (chunk.usage) usage = toUsage(chunk.usage);
  }
  if (!finish) throw cutShort();
  if (/error|abort|malformed/i.test(finish)) throw new CallFailure('broken-reply', `The reply ended with "${finish}"`);

  const pieces: Piece[] = [{ type: 'text', text: texts.content || texts.refusal }, ...calls.map(({ piece }) => piece)];
  if (details.length > 0) pieces.unshift({ type: 'reasoning', state: { reasoning_details: details } });
  // Local servers use either name, and their templates look for it again under the same one.
  const field = texts.reasoning_content ? 'reasoning_content' : 'reasoning';
  if (type === 'openai-compatible' && texts[field])
    pieces.unshift({ type: 'reasoning', state: { [field]: texts[field] } });

  const refused = texts.refusal || /^(content_filter|refusal)/.test(finish);
  return { pieces, stop: refused ? 'refusal' : finish === 'length' ? 'length' : 'done', usage };
}

/** OpenRouter streams a block as fragments, with its signature last. It is valid only when sent back whole. */
function addDetail(details: ReasoningDetail[], fragment: ReasoningDetail): void {
  const field = fragment.type === 'reasoning.text' ? 'text' : fragment.type === 'reasoning.summary' && 'summary';
  const open = details.findLast(({ type, index }) => type === fragment.type && index === fragment.index);
  if (!field || !open || (open.signature && (fragment.text || fragment.signature))) {
    details.push(fragment);
    return;
  }
  const text = (open[field] ?? '') + (fragment[field] ?? '');
  Object.assign(open, Object.fromEntries(Object.entries(fragment).filter(([, value]) => value)), { [field]: text });
}

/** Gemini sends no index and some servers send the same one for every call, so a new id or name starts a call too. */
function addToCall(
  calls: OpenCall[],
  { index, id, function: written, extra_content }: z.infer<typeof callDelta>,
): void {
  let piece = calls.findLast((call) => (index ?? call.index) === call.index)?.piece;
  if (!piece || (written?.name && piece.call.name && (id ? id !== piece.call.id : typeof index !== 'number'))) {
    piece = { type: 'call', call: { id: '', name: '', arguments: '' } };
    calls.push({ index, piece });
  }
  piece.call.id ||= id ?? '';
  piece.call.name ||= written?.name ?? '';
  piece.call.arguments += written?.arguments ?? '';
  if (extra_content) piece.state = { extra_content };
}

function toUsage(usage: z.infer<typeof usageSchema>): Usage {
  const prompt = usage.prompt_tokens ?? 0;
  // With the operator's own upstream key, OpenRouter's cost is only its fee.
  const upstream = (usage.is_byok && usage.cost_details?.upstream_inference_cost) || 0;
  return {
    ...splitInput(prompt, usage.prompt_tokens_details),
    // Gemini counts its thinking only in the total.
    outputTokens: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - prompt),
    costUsd: typeof usage.cost === 'number' ? usage.cost + upstream : null,
  };
}
