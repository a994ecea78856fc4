import { randomUUID } from 'node:crypto';
import type { Expression, ExpressionBuilder, Selectable, SqlBool, Updateable } from 'kysely';
import type { Answer } from '../forge/types.ts';
import { type Choice, IS_CALLED_OFF, nextRun } from './order.ts';
import type { Database, Lane, RunStatus, Tables } from './schema.ts';
import type { Delivery, Intent, Trigger, Work } from './triggers.ts';

export interface NewRun {
  id?: string;
  eventKey: string;
  thread: string;
  repository: string;
  trigger: Trigger;
  /** A run whose intent is known skips triage. */
  intent?: Intent;
  /** For an external task and all that follows from it: the run that a person started. */
  root?: string;
  /** The platform's id for the webhook, for the log. */
  delivery?: string;
}

/** How a run ended, and what its thread is told: nothing, when its work has spoken for it. */
export interface Conclusion extends Partial<Pick<Answer, 'text' | 'folds'>> {
  status: Exclude<RunStatus, 'waiting' | 'running'>;
  delivery?: Delivery;
}

export interface Run extends Omit<NewRun, 'eventKey'> {
  id: string;
  seq: number;
  lane: Lane;
  status: RunStatus;
  conclusion?: Conclusion;
  stoppedBy?: string;
  /** How often a worker vanished while it held the run. */
  crashes: number;
  retries: number;
  createdAt: number;
  /** When its turn in the conversation first came. One that is stopped before then has none. */
  startedAt?: number;
  finishedAt?: number;
}

export interface ClaimedRun extends Run {
  lease: string;
}

/** The lease ran out and another worker has the run: whoever gets this must do nothing more for it. */
export class LeaseLost extends Error {
  override name = 'LeaseLost';
  override message = 'Another worker has taken over';
}

export interface Runs {
  /** The new run's id, or undefined when the event already has a run. */
  add(run: NewRun): Promise<string | undefined>;
  /** The oldest run of the lane that may go now. A conversation's runs go one at a time, in order. */
  claim(lane: Lane, leaseMs: number, choice?: Choice): Promise<ClaimedRun | undefined>;
  /** Extends leases, and returns those that are still held. */
  renew(runs: ClaimedRun[], leaseMs: number): Promise<{ lease: string | null; stopped: boolean }[]>;
  /** Sends the run to wait for its turn in the conversation. */
  promote(run: ClaimedRun, intent: Intent): Promise<void>;
  amend(run: ClaimedRun, intent: Intent): Promise<void>;
  saveWork(run: ClaimedRun, work: Work): Promise<void>;
  workOf(id: string): Promise<Work | undefined>;
  retryLater(run: ClaimedRun, delayMs: number): Promise<void>;
  handOver(run: ClaimedRun, delayMs?: number): Promise<void>;
  conclude(run: ClaimedRun, conclusion: Conclusion): Promise<void>;
  finish(run: ClaimedRun, status: Conclusion['status']): Promise<void>;
  /** Forgets a run that turned out not to be one. */
  discard(run: ClaimedRun): Promise<void>;
  /** Takes the result of a task that has ended, which then gets no turn of its own. */
  collect(taskId: string): Promise<Intent | undefined>;
  /** Asks the thread's earlier runs that have no answer yet to stop, and returns them. */
  stopEarlier(run: Pick<Run, 'thread' | 'seq'>, by: string): Promise<Run[]>;
  /** The same for one run and the external tasks that follow from it. */
  stop(id: string, by: string): Promise<Run[]>;
  get(id: string): Promise<Run | undefined>;
  ofThread(thread: string): Promise<Run[]>;
}

/** All but `work`, which can be megabytes. */
export const RUN_COLUMNS = [
  ...(['seq', 'id', 'thread', 'repository', 'root', 'lane', 'status', 'trigger', 'intent', 'answer'] as const),
  ...(['delivery', 'stopped_by', 'crashes', 'retries', 'created_at', 'started_at', 'finished_at'] as const),
];

function laneOf(intent: Intent | undefined): Lane {
  if (!intent) return 'triage';
  return intent.kind === 'task' ? 'task' : 'conversation';
}

export function createRuns(database: Database): Runs {
  const { sql } = database;
  const all = sql.selectFrom('runs').select(RUN_COLUMNS);

  async function update(run: ClaimedRun, changes: Updateable<Tables['runs']>): Promise<void> {
    const result = await sql
      .updateTable('runs')
      .set(changes)
      .where('id', '=', run.id)
      .where('lease', '=', run.lease)
      .executeTakeFirst();
    if (result.numUpdatedRows === 0n) throw new LeaseLost();
  }

  async function stop(
    by: string,
    which: (run: ExpressionBuilder<Tables, 'runs'>) => Expression<SqlBool>,
  ): Promise<Run[]> {
    const unanswered = sql.updateTable('runs').where('finished_at', 'is', null).where('answer', 'is', null);
    const stopped = unanswered.where(which).set((run) => ({
      stopped_by: by,
      // It need not sit out a pause before a retry.
      available_at: run.case().when('lease', 'is', null).then(Date.now()).else(run.ref('available_at')).end(),
    }));
    return (await stopped.returning(RUN_COLUMNS).execute()).map(toRun);
  }

  const waiting = (delayMs: number): Updateable<Tables['runs']> => ({
    status: 'waiting',
    lease: null,
    available_at: Date.now() + delayMs,
  });

  return {
    async add({ id = randomUUID(), eventKey, thread, repository, trigger, intent, root, delivery }) {
      const now = Date.now();
      const result = await sql
        .insertInto('runs')
        .values({
          ...{ id, event_key: eventKey, thread, repository, root, delivery },
          trigger: JSON.stringify(trigger),
          intent: intent && JSON.stringify(intent),
          lane: laneOf(intent),
          ...{ status: 'waiting', crashes: 0, retries: 0, available_at: now, created_at: now },
        })
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirst();
      return result.numInsertedOrUpdatedRows === 1n ? id : undefined;
    },

    async claim(lane, leaseMs, choice = {}) {
      const now = Date.now();
      const lease = randomUUID();
      const row = await sql
        .updateTable('runs')
        .set((run) => ({
          status: 'running',
          lease,
          available_at: now + leaseMs,
          crashes: run
            .case()
            .when('lease', 'is', null)
            .then(run.ref('crashes'))
            .else(run('crashes', '+', 1))
            .end(),
          started_at:
            lane === 'conversation'
              ? run
                  .case()
                  .when(IS_CALLED_OFF)
                  .then(run.ref('started_at'))
                  .else(run.fn.coalesce('started_at', run.val(now)))
                  .end()
              : undefined,
        }))
        .where('seq', '=', nextRun(database, lane, now, choice))
        .returning(RUN_COLUMNS)
        .executeTakeFirst();
      return row && { ...toRun(row), lease };
    },

    async renew(runs, leaseMs) {
      const [ids, leases] = [runs.map(({ id }) => id), runs.map(({ lease }) => lease)];
      const rows = await sql
        .updateTable('runs')
        .set({ available_at: Date.now() + leaseMs })
        .where('id', 'in', ids)
        .where('lease', 'in', leases)
        .returning(['lease', 'stopped_by'])
        .execute();
      return rows.map((row) => ({ lease: row.lease, stopped: row.stopped_by !== null }));
    },

    promote: (run, intent) =>
      update(run, { ...waiting(0), lane: 'conversation', intent: JSON.stringify(intent), retries: 0, crashes: 0 }),
    amend: (run, intent) => update(run, { intent: JSON.stringify(intent) }),
    saveWork: (run, work) => update(run, { work: JSON.stringify(work) }),
    async workOf(id) {
      return parsed((await sql.selectFrom('runs').select('work').where('id', '=', id).executeTakeFirst())?.work);
    },
    retryLater: (run, delayMs) => update(run, { ...waiting(delayMs), retries: run.retries + 1 }),
    handOver: (run, delayMs = 0) => update(run, waiting(delayMs)),
    conclude: (run, conclusion) => update(run, { answer: JSON.stringify(conclusion) }),
    finish: (run, status) => update(run, { status, lease: null, finished_at: Date.now() }),

    async discard(run) {
      await sql.deleteFrom('runs').where('id', '=', run.id).where('lease', '=', run.lease).execute();
    },

    async collect(taskId) {
      const row = await sql
        .updateTable('runs')
        .set({ status: 'successful', finished_at: Date.now() })
        .where('id', '=', taskId)
        .where('lane', '=', 'conversation')
        .where('started_at', 'is', null)
        .where('lease', 'is', null)
        .returning('intent')
        .executeTakeFirst();
      return parsed(row?.intent);
    },

    stopEarlier: ({ thread, seq }, by) => stop(by, (run) => run('thread', '=', thread).and('seq', '<', seq)),
    stop: (id, by) => stop(by, (run) => run('id', '=', id).or('root', '=', id)),
    get: async (id) => (await all.where('id', '=', id).execute()).map(toRun)[0],
    ofThread: async (thread) => (await all.where('thread', '=', thread).orderBy('seq').execute()).map(toRun),
  };
}

function parsed<Value>(json: string | null | undefined): Value | undefined {
  return json ? JSON.parse(json) : undefined;
}

export function toRun(row: Pick<Selectable<Tables['runs']>, (typeof RUN_COLUMNS)[number]>): Run {
  const { id, seq, thread, repository, lane, status, crashes, retries } = row;
  return {
    ...{ id, seq, thread, repository, lane, status, crashes, retries },
    root: row.root ?? undefined,
    delivery: row.delivery ?? undefined,
    trigger: JSON.parse(row.trigger),
    intent: parsed(row.intent),
    conclusion: parsed(row.answer),
    stoppedBy: row.stopped_by ?? undefined,
    createdAt: row.created_at,
    startedAt: row.started_at ?? undefined,
    finishedAt: row.finished_at ?? undefined,
  };
}
