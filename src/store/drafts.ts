import { MAIN_SESSION, type RunEvent } from '../agent/events.ts';
import type { Database } from './schema.ts';

// A draft is the reply that a chat's main agent is still writing. It is kept apart from the events, which are for good.

type DraftTables = { drafts: { run_id: string; position: number; delta: string } };

export function endsDraft({ session, type }: Pick<RunEvent, 'session' | 'type'>): boolean {
  return session === MAIN_SESSION && (type === 'reply' || type === 'retry' || type === 'finished');
}

/** `position` counts a journal's batches. At 0, whatever is there is from a worker that was interrupted. */
export async function updateDraft(
  database: Database['sql'],
  { runId, position }: { runId: string; position: number },
  events: RunEvent[],
): Promise<void> {
  const sql = database.withTables<DraftTables>();
  const end = events.findLastIndex(endsDraft);
  // A batch that is stored a second time replaces itself.
  const from = end >= 0 ? 0 : position;
  await sql.deleteFrom('drafts').where('run_id', '=', runId).where('position', '>=', from).execute();
  const delta = events
    .slice(end + 1)
    .map((event) => (event.type === 'text' ? event.delta : ''))
    .join('');
  if (!delta) return;
  await sql
    .insertInto('drafts')
    .values({ run_id: runId, position, delta: JSON.stringify(delta) })
    .execute();
}

export async function readDraft(database: Database['sql'], runId: string): Promise<string> {
  const rows = database.withTables<DraftTables>().selectFrom('drafts').select('delta').where('run_id', '=', runId);
  return (await rows.orderBy('position').execute()).map(({ delta }) => JSON.parse(delta)).join('');
}
