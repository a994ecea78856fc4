import { type Expression, expressionBuilder } from 'kysely';
import type { Database, Lane, Tables } from './schema.ts';
import type { Intent } from './triggers.ts';

export interface Choice {
  /** A run whose lease ended by this time is taken over. Without it, none is. */
  lapsedBefore?: number;
  /** Only a run that is taken over or called off. Those come first in any case, whatever `except` says. */
  onlyUrgent?: boolean;
  /** Repositories whose runs are passed over. */
  except?: string[];
}

const CLEAR = JSON.stringify({ kind: 'clear' } satisfies Intent);

/** Stopped, so that all it has left to do is to say so, which needs no turn. `/clear` goes ahead all the same. */
export const IS_CALLED_OFF = expressionBuilder<Tables, 'runs'>()('stopped_by', 'is not', null).and(
  'intent',
  '!=',
  CLEAR,
);

/** Selects an urgent run, or else the oldest of the lane that may go now, locked against other workers. */
export function nextRun(
  { sql, dialect }: Database,
  lane: Lane,
  now: number,
  { lapsedBefore = -1, onlyUrgent, except = [] }: Choice,
): Expression<number> {
  const oldest = sql
    .selectFrom('runs as run')
    .select('run.seq')
    .where('run.finished_at', 'is', null)
    .where('run.lane', '=', lane)
    .where('run.available_at', '<=', now)
    .orderBy('run.seq')
    .limit(1)
    .$if(dialect === 'postgres', (query) => query.forUpdate().skipLocked());
  // Worded as its index is, so that the planner takes that.
  const heldOrStopped = oldest.where((run) => run('lease', 'is not', null).or('stopped_by', 'is not', null));
  const urgent = heldOrStopped.where((run) =>
    run.or([
      run('lease', 'is not', null).and('available_at', '<=', lapsedBefore),
      run('lease', 'is', null).and(IS_CALLED_OFF),
    ]),
  );
  if (onlyUrgent) return urgent.$asScalar();
  const waiting = oldest
    .where('run.lease', 'is', null)
    .$if(except.length > 0, (query) => query.where('run.repository', 'not in', except))
    .$if(lane === 'conversation', (query) =>
      query.where(({ or, not, exists, selectFrom, eb }) => {
        // A lower number can arrive later, as a task's result does, so a run that has started also holds back those before it.
        const ahead = selectFrom('runs as other')
          .select('other.seq')
          .whereRef('other.thread', '=', 'run.thread')
          .where('other.finished_at', 'is', null)
          .where('other.lane', '!=', 'task')
          .where((other) =>
            other.or([other('other.seq', '<', other.ref('run.seq')), other('other.started_at', 'is not', null)]),
          );
        return or([eb('run.started_at', 'is not', null), not(exists(ahead))]);
      }),
    );
  return sql.fn.coalesce(urgent.$asScalar(), waiting.$asScalar());
}
