import type { AssistantMessage, Message, ModelChoice, ToolResult, Usage, UserMessage } from '../models/types.ts';
import type { CallResult } from './tool.ts';

/** The main agent's session. Each delegation gets a subsession with an id of its own. */
export const MAIN_SESSION = 'main';

export type Outcome =
  | { status: 'answered'; text: string }
  /** Ended early, with its work kept. `text` is the last thing that it said. */
  | { status: 'stopped'; reason: string; text: string }
  | { status: 'failed'; reason: string }
  | { status: 'cancelled' };

export type AgentEvent =
  /** An external agent's title stands for its model. A `step` is started by code, as a detector is, and is no delegation. */
  | { type: 'started'; agent: string; model: string; kind?: 'external' | 'step' }
  | { type: 'prompt'; message: UserMessage }
  /** Streamed for whoever is watching, and not stored: the `reply` repeats it. */
  | { type: 'text'; delta: string }
  | { type: 'retry'; failed: string; next: string; reason: string }
  /** A skill moved the agent to its own model. */
  | ({ type: 'adopted' } & ModelChoice)
  /** An external agent's word on how it is getting on. */
  | { type: 'status'; line: string }
  /** One that `isEarlier` is from before an interruption. It is told again to whoever keeps a tally, and not stored twice. */
  | { type: 'usage'; model: string; usage: Usage; isEarlier?: true }
  | { type: 'reply'; message: AssistantMessage }
  | { type: 'result'; result: CallResult }
  /** The history starts again: from a summary after compaction, or from nothing after `/clear`. */
  | { type: 'reset'; message?: UserMessage }
  | { type: 'finished'; outcome: Outcome; usage: Usage; durationMs: number };

export type RunEvent = AgentEvent & { session: string };

/** A transcript is nothing but its session's events, applied in order. Messages are replaced, never changed. */
export function applyEvent(history: Message[], event: AgentEvent): void {
  if (event.type === 'reset') history.length = 0;
  if (event.type === 'result') addResult(history, event.result);
  else if ('message' in event && event.message) history.push(event.message);
}

/** Parallel calls finish in any order. Their results stand in the order of the calls, so that a reload gives the same bytes. */
function addResult(history: Message[], result: ToolResult): void {
  const index = history.findLastIndex((message) => message.role === 'assistant');
  const [caller, earlier] = history.slice(index);
  if (caller?.role !== 'assistant') return;
  const position = ({ callId }: ToolResult): number => caller.calls.findIndex((call) => call.id === callId);
  const results = [...(earlier?.role === 'tool' ? earlier.results : []), result];
  history[index + 1] = { role: 'tool', results: results.sort((a, b) => position(a) - position(b)) };
}

export function userMessage(...texts: string[]): UserMessage {
  return { role: 'user', parts: texts.map((text) => ({ text })) };
}
