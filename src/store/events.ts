import { setTimeout as sleep } from 'node:timers/promises';
import { type Insertable, sql as raw, type Selectable } from 'kysely';
import { applyEvent, MAIN_SESSION, type RunEvent } from '../agent/events.ts';
import { abridge } from '../base/text.ts';
import type { Message } from '../models/types.ts';
import { type Changes, createChanges } from './changes.ts';
import { readDraft, updateDraft } from './drafts.ts';
import { type ClaimedRun, LeaseLost } from './runs.ts';
import type { Database, Tables } from './schema.ts';
import { addSpending } from './spending.ts';

/** Writes a run's events in order, behind the run, which therefore never waits for the disk. */
export interface Journal {
  write(event: RunEvent): void;
  /** Resolves once everything written so far is stored, and throws if any of it could not be. */
  flush(): Promise<void>;
}

type Timed = RunEvent & { at: number };

export type StoredEvent = Timed & { seq: number; runId: string };

export interface Events {
  /** An external task's events belong to the run that started it, which is then the `owner`. */
  journal(run: ClaimedRun, owner?: string): Journal;
  /** The thread's conversation with the main agent, since it was last cleared or compacted. */
  transcript(thread: string): Promise<Message[]>;
  ofRun(runId: string): Promise<RunEvent[]>;
  /** The ids of the thread's runs whose request reached the main agent. */
  prompted(thread: string): Promise<Set<string>>;
  /** A thread's events, or those of one of its runs, that follow `seq`. None with a lower number can come later. */
  after(scope: { thread: string; runId?: string }, seq: number, limit: number): Promise<StoredEvent[]>;
  get(seq: number): Promise<StoredEvent | undefined>;
  /** What a chat run's main agent has written of its next reply. */
  draft(runId: string): Promise<string>;
  /** The topics are threads. */
  changes: Changes;
}

interface Batch {
  events: Timed[];
  position: number;
  /** A try has failed, and a commit can take effect although its answer is lost. */
  mayBeStored?: boolean;
}

/** Keeps one statement within both databases' limits on parameters. */
const BATCH = 500;
const RETRY_DELAYS_MS = [100, 1000, 5000];
/** Streamed text is gathered for this long, so that it does not cost a write for each word. */
const TEXT_DELAY_MS = 80;

export function createEvents({ sql, dialect }: Database): Events {
  const changes = createChanges();

  function store(run: ClaimedRun, owner: string, { events, position, mayBeStored }: Batch): Promise<void> {
    return sql.transaction().execute(async (transaction) => {
      const held = await transaction
        .updateTable('runs')
        .set({ lease: run.lease })
        .where('id', '=', run.id)
        .where('lease', '=', run.lease)
        .executeTakeFirst();
      if (held.numUpdatedRows === 0n) throw new LeaseLost();
      const rows = events
        .filter(({ type }) => type !== 'text')
        .map(({ session, type, at, ...body }) => ({
          ...{ run_id: owner, thread: run.thread, session, type, at },
          body: JSON.stringify(body),
        }));
      if (mayBeStored && (await areStored(transaction, rows))) return;
      if (isChat(run)) await updateDraft(transaction, { runId: run.id, position }, events);
      if (rows.length === 0) return;
      // PostgreSQL numbers a row before it commits. A thread's writers take turns, so that no reader passes one by.
      if (dialect === 'postgres') await raw`select pg_advisory_xact_lock(hashtext(${run.thread}))`.execute(transaction);
      await transaction.insertInto('events').values(rows).execute();

      const calls = [];
      for (const event of events)
        if (event.type === 'usage')
          calls.push({ agent: await agentOf(transaction, run.thread, event.session), usage: event.usage });
      await addSpending(transaction, { id: owner, repository: run.repository }, calls);
    });
  }

  const stored = sql.selectFrom('events').selectAll().orderBy('seq');
  const events = sql.selectFrom('events').select(['session', 'type', 'body']).orderBy('seq');

  return {
    journal(run, owner = run.id) {
      const pending: Timed[] = [];
      let batches = 0;
      let batch: Batch | undefined;
      let gathering: NodeJS.Timeout | undefined;
      let draining: Promise<void> | undefined;

      /** A batch leaves `pending` only once it is stored. */
      async function drain(): Promise<void> {
        for (let failures = 0; pending.length > 0; ) {
          batch ??= { events: pending.slice(0, BATCH), position: batches++ };
          try {
            await store(run, owner, batch);
            pending.splice(0, batch.events.length);
            batch = undefined;
            changes.tell(run.thread);
          } catch (error) {
            if (batch) batch.mayBeStored = true;
            const delay = RETRY_DELAYS_MS[failures++];
            if (error instanceof LeaseLost || delay === undefined) throw error;
            await sleep(delay);
          }
        }
      }

      async function flush(): Promise<void> {
        while (pending.length > 0) {
          draining ??= Promise.resolve()
            .then(drain)
            .finally(() => {
              draining = undefined;
            });
          await draining;
        }
      }

      function start(): void {
        clearTimeout(gathering);
        gathering = undefined;
        flush().catch(() => {}); // the next `flush` tries again, and reports
      }

      return {
        write(event) {
          if (event.type === 'text' && !(isChat(run) && event.session === MAIN_SESSION)) return;
          pending.push({ ...event, at: Date.now() });
          if (event.type === 'text') gathering ??= setTimeout(start, TEXT_DELAY_MS).unref();
          else start();
        },
        flush,
      };
    },

    async transcript(thread) {
      const conversation = events.where('thread', '=', thread).where('session', '=', MAIN_SESSION);
      const reset = await conversation
        .clearSelect()
        .clearOrderBy()
        .select('seq')
        .where('type', '=', 'reset')
        .orderBy('seq', 'desc')
        .limit(1)
        .executeTakeFirst();
      const history: Message[] = [];
      for (const row of await conversation.where('seq', '>=', reset?.seq ?? 0).execute())
        applyEvent(history, toEvent(row));
      return history;
    },

    async prompted(thread) {
      const rows = await sql
        .selectFrom('events')
        .select('run_id')
        .where('thread', '=', thread)
        .where('session', '=', MAIN_SESSION)
        .where('type', '=', 'started')
        .execute();
      return new Set(rows.map((row) => row.run_id));
    },

    ofRun: async (runId) => (await events.where('run_id', '=', runId).execute()).map(toEvent),

    async after({ thread, runId }, seq, limit) {
      const scope = runId ? stored.where('run_id', '=', runId) : stored.where('thread', '=', thread);
      return (await scope.where('seq', '>', seq).limit(limit).execute()).map(toStored);
    },
    get: async (seq) => (await stored.where('seq', '=', seq).execute()).map(toStored)[0],
    draft: (runId) => readDraft(sql, runId),
    changes,
  };
}

async function areStored(sql: Database['sql'], rows: Insertable<Tables['events']>[]): Promise<boolean> {
  const last = rows.at(-1);
  const same = sql.selectFrom('events').select('seq');
  return last !== undefined && (await same.where((event) => event.and(last)).executeTakeFirst()) !== undefined;
}

function isChat({ trigger }: ClaimedRun): boolean {
  return trigger.kind === 'prompt' && trigger.via === 'chat';
}

/** Looked up, because a session can have been started by another worker. */
async function agentOf(sql: Database['sql'], thread: string, session: string): Promise<string> {
  if (session === MAIN_SESSION) return MAIN_SESSION;
  const started = await sql
    .selectFrom('events')
    .select('body')
    .where('thread', '=', thread)
    .where('session', '=', session)
    .orderBy('seq')
    .limit(1)
    .executeTakeFirst();
  return abridge(JSON.parse(started?.body ?? '{}').agent ?? MAIN_SESSION, 100);
}

function toStored(row: Selectable<Tables['events']>): StoredEvent {
  return { ...toEvent(row), seq: row.seq, runId: row.run_id, at: row.at };
}

function toEvent({ session, type, body }: { session: string; type: string; body: string }): RunEvent {
  return { session, type, ...JSON.parse(body) };
}
