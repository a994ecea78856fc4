import type { ProviderType } from '../config/providers.ts';
import type { ThinkingLevel } from '../config/thinking.ts';
import type { Image, ModelReply, TextPart, ToolCall, ToolResult, ToolSpec, Usage } from './types.ts';

/** One block of a reply. `state` is whatever the provider wants back with it, and only its wire format reads it. */
export type Piece =
  | { type: 'reasoning'; state: object }
  | { type: 'text'; text: string; state?: object }
  | { type: 'call'; call: ToolCall; state?: object };

export interface UserTurn {
  role: 'user';
  /** One for each call of the turn before, in the order of the calls. */
  results: ToolResult[];
  /** Sent before the parts. */
  images: Image[];
  parts: TextPart[];
}

interface AssistantTurn {
  role: 'assistant';
  pieces: Piece[];
}

export type Turn = UserTurn | AssistantTurn;

/** Posts JSON to a path below the provider's address, and gives the events that it streams back. */
export type Post = <Event, Body>(path: string, body: Body) => AsyncIterable<Event>;

/** One streamed call, with a history that every API accepts. */
export interface WireRequest {
  type: ProviderType;
  model: string;
  /** Undefined leaves thinking to the model's own default. */
  level: ThinkingLevel | undefined;
  system: string;
  tools: ToolSpec[];
  turns: Turn[];
  cacheKey: string;
  post: Post;
  onEvent(): void;
  onText(delta: string): void;
}

export interface WireReply {
  pieces: Piece[];
  stop: ModelReply['stop'];
  /** Undefined when the server counts nothing. `costUsd` is what the provider says that it charged. */
  usage: Usage | undefined;
}

export type Wire = (request: WireRequest) => Promise<WireReply>;

export function textOf(pieces: Piece[]): string {
  return pieces.flatMap((piece) => (piece.type === 'text' ? [piece.text] : [])).join('\n\n');
}

export function callsOf(pieces: Piece[]): ToolCall[] {
  return pieces.flatMap((piece) => (piece.type === 'call' ? [piece.call] : []));
}

export function imagesIn(turn: Turn): Image[] {
  return turn.role === 'user' ? [...turn.results.flatMap((result) => result.images ?? []), ...turn.images] : [];
}

/** For the formats that have no flag for a failed call. */
export function flaggedText({ text, isError }: ToolResult): string {
  return isError ? `[error] ${text}` : text;
}

/** For the formats that count cached tokens as part of the input. */
export function splitInput(
  total: number,
  details: { cached_tokens?: number | null; cache_write_tokens?: number | null } | null | undefined,
): Pick<Usage, 'inputTokens' | 'cacheReadTokens' | 'cacheWriteTokens'> {
  const cacheReadTokens = details?.cached_tokens ?? 0;
  const cacheWriteTokens = details?.cache_write_tokens ?? 0;
  return { inputTokens: Math.max(0, total - cacheReadTokens - cacheWriteTokens), cacheReadTokens, cacheWriteTokens };
}
