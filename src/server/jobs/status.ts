import { MAIN_SESSION, type RunEvent } from '../../agent/events.ts';
import type { Events } from '../../store/events.ts';
import type { Run } from '../../store/runs.ts';

const NO_LIMIT = 2 ** 30;

/** Gives a function that says who has done what since it was last called. It reads each event once. */
export function followStatus(events: Pick<Events, 'after'>): (runs: Pick<Run, 'id' | 'thread'>[]) => Promise<string[]> {
  const seen = new Map<string, number>();
  const names = new Map<string, string>();

  /** Holds no tool's arguments and nothing that a tool returned. */
  function linesOf(event: RunEvent): string[] {
    if (event.type === 'started') names.set(event.session, event.session === MAIN_SESSION ? '' : `${event.agent}: `);
    const who = names.get(event.session) ?? '';
    if (event.type === 'started') return [`${who}started`];
    if (event.type === 'status') return [who + event.line];
    if (event.type === 'finished' && who) return [who + event.outcome.status];
    const tools = event.type === 'reply' ? event.message.calls.map(({ name }) => name) : [];
    return tools.length > 0 ? [`${who}calling ${[...new Set(tools)].join(', ')}`] : [];
  }

  return async (runs) => {
    const reading = runs.map(({ id, thread }) => events.after({ thread, runId: id }, seen.get(id) ?? 0, NO_LIMIT));
    const fresh = (await Promise.all(reading)).flat();
    for (const { runId, seq } of fresh) seen.set(runId, seq);
    return fresh.flatMap(linesOf);
  };
}
