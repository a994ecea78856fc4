import type { Price, Provider, ProviderType } from '../config/providers.ts';
import type { ThinkingLevel } from '../config/thinking.ts';
import { send as anthropic } from './anthropic.ts';
import { send as chat } from './chat.ts';
import { connect } from './connection.ts';
import { CallFailure, mayBlameImages } from './failure.ts';
import { digest } from './history.ts';
import { splitModel } from './names.ts';
import { costOf } from './prices.ts';
import type { Conversation } from './replay.ts';
import { send as responses } from './responses.ts';
import type { Transport } from './transport.ts';
import type { ModelReply, ModelRequest, Usage } from './types.ts';
import type { Piece, Wire, WireReply } from './wire.ts';

/** One member of a chain, ready to be called. */
export interface Target {
  model: string;
  provider: Provider;
  price: Price | undefined;
  timeoutSeconds: number;
  transport: Transport;
}

const WIRES: Partial<Record<ProviderType, Wire>> = { anthropic, openai: responses };

/** About what a screenshot costs. */
const IMAGE_TOKENS = 1500;

/** Calls a model once, or again without images that it may have refused. Throws a `CallFailure`, or the signal's reason. */
export async function callOnce(
  target: Target,
  level: ThinkingLevel | undefined,
  conversation: Conversation,
  request: ModelRequest,
): Promise<ModelReply> {
  try {
    return await call(target, level, conversation, request);
  } catch (failure) {
    const plainer =
      failure instanceof CallFailure && mayBlameImages(failure, target.provider) && conversation.withFewerImages();
    if (!plainer) throw failure;
    request.onRetry?.({ failed: target.model, next: target.model, reason: 'it refused a request with an image.' });
    return callOnce(target, level, plainer, request);
  }
}

async function call(
  { model, provider, price, timeoutSeconds, transport }: Target,
  level: ThinkingLevel | undefined,
  conversation: Conversation,
  request: ModelRequest,
): Promise<ModelReply> {
  const { name } = splitModel(model);
  const send = WIRES[provider.type] ?? chat;
  const reply = await connect(provider, { transport, timeoutSeconds, signal: request.signal }, (post) =>
    send({
      post,
      type: provider.type,
      model: name,
      level,
      system: request.system.trim() ? request.system : '',
      tools: request.tools,
      turns: conversation.turns,
      // Short enough for every provider, and names no repository.
      cacheKey: digest(request.cacheKey),
      onEvent: () => request.onStart?.(),
      onText: (delta) => request.onText?.(delta),
    }),
  );
  const usage = isCounted(reply.usage)
    ? reply.usage
    : estimate([request.system, request.tools, conversation.turns], reply.pieces);
  return {
    model,
    message: conversation.record(usablePieces(reply)),
    stop: reply.stop,
    usage: { ...usage, costUsd: costOf(usage, name, price) },
  };
}

function usablePieces({ pieces, stop }: WireReply): Piece[] {
  if (stop === 'length') return pieces;
  // A refusal can interrupt a call.
  if (stop === 'refusal')
    return pieces.flatMap((piece) => (piece.type === 'text' ? [{ type: 'text', text: piece.text }] : []));
  // A call without arguments is streamed as nothing at all.
  return pieces.map((piece) =>
    piece.type === 'call' && !piece.call.arguments.trim()
      ? { ...piece, call: { ...piece.call, arguments: '{}' } }
      : piece,
  );
}

function isCounted(usage: Usage | undefined): usage is Usage {
  return usage !== undefined && Object.values(usage).some(Boolean);
}

/** Limits and compaction go by token counts, so they must not stay at zero when a server reports none. */
function estimate(input: unknown, output: unknown): Usage {
  const weighed = (key: string, value: unknown): unknown => (key === 'base64' ? ' '.repeat(IMAGE_TOKENS * 4) : value);
  const tokens = (value: unknown): number => Math.ceil(JSON.stringify(value, weighed).length / 4);
  return {
    inputTokens: tokens(input),
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    outputTokens: tokens(output),
    costUsd: null,
  };
}
