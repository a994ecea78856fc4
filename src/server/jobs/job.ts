import type { Response } from 'express';
import { z } from 'zod';
import type { Redact } from '../../base/secrets.ts';
import { promptThread } from '../../runs/prompts.ts';
import type { Services } from '../../runs/services.ts';
import type { Key } from '../../store/keys.ts';
import type { Conclusion, Run } from '../../store/runs.ts';
import { bearerToken, keyOf } from '../bearer.ts';
import type { JobView } from './schemas.ts';

/** A key, and the bot that it opens. */
export interface Caller {
  key: Key;
  services: Services;
  /** For a request that stays open. */
  isRevoked(): Promise<boolean>;
}

export function callerOf(response: Response, services: Services): Caller {
  const isRevoked = async (): Promise<boolean> =>
    !(await services.store.keys.verify(bearerToken(response.req) ?? '', 'api'));
  return { key: keyOf(response), services, isRevoked };
}

/** A prompt's run, with all that followed from it. */
export interface ApiJob {
  root: Run;
  /** The root, then its external tasks. A task whose result comes late becomes a turn of the conversation. */
  runs: Run[];
  isQueued: boolean;
}

export const NO_SUCH_JOB = 'This key has no such job. Use a job_id that was given to the same key.';

export function isOwn({ trigger }: Run, key: Key): boolean {
  return trigger.kind === 'prompt' && trigger.keyId === key.id;
}

/** Another key's job is as absent as one that never was. */
export async function findJob(written: string, { key, services }: Caller): Promise<ApiJob | undefined> {
  const id = z.guid().toLowerCase().safeParse(written).data;
  const found = id && (await services.store.runs.get(id));
  if (!found || found.root || !isOwn(found, key)) return undefined;
  // All from one reading, so that a task cannot slip between its run's end and its own start.
  const thread = await services.store.runs.ofThread(found.thread);
  const runs = thread.filter((run) => run.id === id || run.root === id);
  const [root = found] = runs;
  const isAhead = ({ finishedAt, lane, seq, startedAt }: Run): boolean =>
    !finishedAt && lane !== 'task' && (seq < root.seq || startedAt !== undefined);
  return { root, runs, isQueued: !root.startedAt && thread.some(isAhead) };
}

export function hasEnded({ runs }: ApiJob): boolean {
  return runs.every(({ finishedAt }) => finishedAt);
}

export function statusOf(job: ApiJob): JobView['status'] {
  if (hasEnded(job)) return job.runs.every(({ status }) => status === 'successful') ? 'SUCCESSFUL' : 'FAILED';
  if (job.root.startedAt) return 'RUNNING';
  return job.isQueued ? 'QUEUED' : 'READY';
}

/** The runs that have had a turn in the conversation, in the order in which they had it. */
export function turnsOf({ root, runs }: ApiJob): Run[] {
  const later = runs.filter((run) => run !== root && run.startedAt);
  return [root, ...later.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0))];
}

export function viewOf(job: ApiJob, redact: Redact): JobView {
  const { root, runs } = job;
  const ended = hasEnded(job);
  const answers = turnsOf(job).flatMap(({ conclusion }) => conclusion ?? []);
  const [result, error] = ended ? [resultOf(answers), errorOf(runs)] : [];
  const time = (ms: number | undefined): string | null => (ms ? new Date(ms).toISOString() : null);
  return {
    job_id: root.id,
    status: statusOf(job),
    thread_id: root.thread.slice(promptThread('').length),
    result: result && result !== error ? redact(result) : null,
    merge_request_url: answers.findLast(({ delivery }) => delivery?.url)?.delivery?.url ?? null,
    error: error ? redact(error) : null,
    created_at: new Date(root.createdAt).toISOString(),
    // A command is answered without a turn.
    started_at: time(root.startedAt ?? (ended ? root.createdAt : undefined)),
    finished_at: time(ended ? Math.max(...runs.map(({ finishedAt = 0 }) => finishedAt)) : undefined),
  };
}

/** The last answer. What an earlier turn changed is told too, since a patch in its folds may be the only copy. */
function resultOf(answers: Conclusion[]): string {
  const unfolded = ({ folds = [] }: Conclusion): string[] =>
    folds.map(({ summary, text }) => `### ${summary}\n\n${text}`);
  const last = answers.at(-1);
  const earlier = answers
    .slice(0, -1)
    .flatMap((answer) =>
      answer.delivery ? ['## From an earlier turn', answer.delivery.note, ...unfolded(answer)] : [],
    );
  return [last?.text, ...(last ? unfolded(last) : []), ...earlier].filter(Boolean).join('\n\n');
}

function errorOf(runs: Run[]): string {
  const reasons = runs
    .filter(({ status }) => status !== 'successful')
    .map(
      ({ id, status, conclusion }) =>
        conclusion?.text ??
        (status === 'stopped' ? 'Stopped, as asked.' : `The operator's log says why this failed, under run ${id}.`),
    );
  return [...new Set(reasons)].join('\n\n');
}
