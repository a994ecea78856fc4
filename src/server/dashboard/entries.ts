import type { RunEvent } from '../../agent/events.ts';
import type { Redact } from '../../base/secrets.ts';
import { abridge, wellFormed } from '../../base/text.ts';
import { isMapping } from '../../base/yaml.ts';
import type { StoredEvent } from '../../store/events.ts';
import { toolName } from '../../subagents/delegation.ts';
import { standalone } from './http.ts';
import type { Entry, EntryBody } from './views.ts';

/** A detector's briefing holds the whole change. */
const BRIEFING_CHARS = 2000;
const SUMMARY_CHARS = 140;

export function toEntries(events: StoredEvent[], redact: Redact): Entry[] {
  return events.flatMap((event) => {
    const body = bodyOf(event, redact);
    return body ? { seq: event.seq, run: event.runId, session: event.session, at: event.at, ...body } : [];
  });
}

/** What an entry leaves out: the whole of a prompt or a result, or the arguments of one of a reply's calls. */
export function detailOf(event: RunEvent, callId?: string): string | undefined {
  if (event.type === 'prompt') return event.message.parts.map(({ text }) => text).join('\n\n');
  if (event.type === 'result') return event.result.text;
  const call = event.type === 'reply' ? event.message.calls.find(({ id }) => id === callId) : undefined;
  return (
    call &&
    argumentsOf(call.arguments)
      .map(([key, value]) => `${key}:${value.includes('\n') ? '\n' : ' '}${value}`)
      .join('\n')
  );
}

/** Text is redacted before it is cut, since half a secret is not recognised. */
function bodyOf(event: RunEvent, redact: Redact): EntryBody | undefined {
  switch (event.type) {
    case 'started':
      return { type: 'started', agent: event.agent, model: event.model, kind: event.kind, tool: toolName(event.agent) };
    case 'prompt': {
      const text = redact(detailOf(event) ?? '');
      return { type: 'prompt', text: wellFormed(text.slice(0, BRIEFING_CHARS)), isCut: text.length > BRIEFING_CHARS };
    }
    case 'reply': {
      const calls = event.message.calls.map(({ id, name, arguments: written }) => {
        const [, first = ''] = argumentsOf(written)[0] ?? [];
        return { id, name, summary: abridge(redact(first), SUMMARY_CHARS) };
      });
      return { type: 'reply', text: event.message.text, calls };
    }
    case 'result':
      return { type: 'result', callId: event.result.callId, isError: event.result.isError };
    case 'retry':
      return { type: 'status', line: `${event.failed} failed: ${event.reason} Trying ${event.next}.` };
    case 'adopted':
      return { type: 'status', line: `Moved to ${event.model}, thinking ${event.thinkingLevel}.` };
    case 'reset':
      return event.message && { type: 'status', line: 'Summarised the conversation to make room.' };
    case 'status':
      return { type: 'status', line: event.line };
    case 'usage':
      return { type: 'usage', model: event.model, usage: event.usage };
    case 'finished': {
      const { outcome, durationMs } = event;
      const worded = 'reason' in outcome ? { ...outcome, reason: standalone(outcome.reason) } : outcome;
      return { type: 'finished', outcome: worded, durationMs };
    }
    default:
      return undefined;
  }
}

function argumentsOf(written: string): [name: string, value: string][] {
  try {
    const input: unknown = JSON.parse(written);
    if (isMapping(input))
      return Object.entries(input).map(([key, value]) => [
        key,
        typeof value === 'string' ? value : JSON.stringify(value, null, 2),
      ]);
  } catch {} // models do not always write JSON
  return [['arguments', written]];
}
