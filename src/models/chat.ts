import type {
  ChatCompletionAssistantMessageParam,
  ChatCompletionContentPart,
  ChatCompletionContentPartText,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import { breakpoints, CACHED } from './breakpoints.ts';
import { readChat } from './chat-stream.ts';
import { geminiSchema } from './gemini-schema.ts';
import { dataUrl } from './image.ts';
import { claudeMaxTokens, lineageOf } from './lineage.ts';
import { effortOf } from './thinking.ts';
import type { Image } from './types.ts';
import { flaggedText, type Piece, textOf, type UserTurn, type WireReply, type WireRequest } from './wire.ts';

/** Gemini wants a signature with each turn of calls, and takes this one for calls that it did not make. */
const UNSIGNED = 'skip_thought_signature_validator';

interface Text {
  text: string;
  cached: boolean;
}

/** Calls Chat Completions, as OpenRouter, Gemini and local servers speak it. */
export async function send(request: WireRequest): Promise<WireReply> {
  const { type, model, tools, cacheKey } = request;
  const effort = effortOf(request);
  const { maker } = lineageOf(model);
  const functions = tools.map((tool) => ({
    ...tool,
    ...(maker === 'gemini' && { parameters: geminiSchema(tool.parameters) }),
  }));
  const dialect =
    type === 'openrouter'
      ? { session_id: cacheKey, reasoning: effort && { effort } }
      : { stream_options: { include_usage: true }, reasoning_effort: effort };
  const chunks = request.post<unknown, ChatCompletionCreateParamsStreaming>('/chat/completions', {
    model,
    stream: true,
    ...dialect,
    // Other models get their server's limit: a local one refuses any that does not fit in its window.
    ...(maker === 'claude' && { max_tokens: claudeMaxTokens(model) }),
    ...(tools.length > 0 && { tools: functions.map((each) => ({ type: 'function', function: each })) }),
    messages: toMessages(request),
  });
  return readChat(chunks, request);
}

function toMessages(request: WireRequest): ChatCompletionMessageParam[] {
  const { type, model, system, turns } = request;
  // Claude caches only what is marked. A mark needs a block, and a block stays one when the mark moves on.
  const marks = type === 'openrouter' && lineageOf(model).maker === 'claude';
  const marked = breakpoints(turns);
  const blocks = (texts: Text[]): ChatCompletionContentPartText[] =>
    texts.map(({ text, cached }) => ({ type: 'text', text, ...(marks && cached && CACHED) }));
  const content = (...texts: Text[]): string | ChatCompletionContentPartText[] =>
    !marks && texts.length === 1 && texts[0] ? texts[0].text : blocks(texts);

  const messages: ChatCompletionMessageParam[] = system
    ? [{ role: 'system', content: content({ text: system, cached: true }) }]
    : [];
  for (const turn of turns) {
    if (turn.role === 'assistant') {
      messages.push(toReply(withSignature(turn.pieces, request)));
      continue;
    }
    for (const result of turn.results) {
      const text = flaggedText(result);
      messages.push({
        role: 'tool',
        tool_call_id: result.callId,
        content: content({ text, cached: marked.has(result) }),
      });
    }
    const texts = turn.parts.map((part) => ({ text: part.text, cached: marked.has(part) }));
    const images = imageParts(turn);
    if (images.length > 0) messages.push({ role: 'user', content: [...images, ...blocks(texts)] });
    else if (texts.length > 0) messages.push({ role: 'user', content: content(...texts) });
  }
  return messages;
}

/** A tool message takes no images, so a result's go in the user message after it, labelled as the tool's. */
function imageParts({ results, images }: UserTurn): ChatCompletionContentPart[] {
  const toPart = (image: Image): ChatCompletionContentPart => ({
    type: 'image_url',
    image_url: { url: dataUrl(image) },
  });
  const returned = results.flatMap(({ images = [] }, index): ChatCompletionContentPart[] =>
    images.length > 0 ? [{ type: 'text', text: `Part of tool result ${index + 1} above:` }, ...images.map(toPart)] : [],
  );
  return [...returned, ...images.map(toPart)];
}

/** In this format a piece's state is extra fields: of the message for reasoning, and of the call for a call. */
function toReply(pieces: Piece[]): ChatCompletionAssistantMessageParam {
  const reply: ChatCompletionAssistantMessageParam = { role: 'assistant', content: textOf(pieces) || null };
  for (const piece of pieces) {
    if (piece.type === 'reasoning') Object.assign(reply, piece.state);
    if (piece.type !== 'call') continue;
    const { id, ...call } = piece.call;
    reply.tool_calls ??= [];
    reply.tool_calls.push({ id, type: 'function', function: call, ...piece.state });
  }
  return reply;
}

function withSignature(pieces: Piece[], { type, model }: WireRequest): Piece[] {
  const { maker, version } = lineageOf(model);
  const first = pieces.find((piece) => piece.type === 'call');
  if (maker !== 'gemini' || version < 3 || !first || pieces.some((piece) => piece.state)) return pieces;
  if (type === 'openrouter') {
    const detail = {
      type: 'reasoning.encrypted',
      data: UNSIGNED,
      id: first.call.id,
      format: 'google-gemini-v1',
      index: 0,
    };
    return [{ type: 'reasoning', state: { reasoning_details: [detail] } }, ...pieces];
  }
  const state = { extra_content: { google: { thought_signature: UNSIGNED } } };
  return pieces.map((piece) => (piece === first ? { ...first, state } : piece));
}
