import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UserError } from '../../base/errors.ts';
import { type ApiJob, type Caller, findJob } from './job.ts';

const MIN_PAUSE_MS = 50;
const MAX_PAUSE_MS = 2000;

/** Reads a job again, less and less often, until `isDone`. Its worker may be another process, so there is nothing to listen to. */
export async function watchJob(
  first: ApiJob,
  caller: Caller,
  signal: AbortSignal,
  isDone: (job: ApiJob) => boolean | Promise<boolean>,
): Promise<ApiJob> {
  const startedAt = Date.now();
  for (let job = first; ; ) {
    try {
      if (await isDone(job)) return job;
      await sleep(Math.min(MIN_PAUSE_MS + (Date.now() - startedAt) / 20, MAX_PAUSE_MS), undefined, { signal });
      if (await caller.isRevoked()) throw new UserError('This key has been revoked. Its job runs on.');
      job = (await findJob(job.root.id, caller)) ?? job;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof UserError) throw error;
      // The job outlasts an outage of the database, so the caller must not hear that it failed.
      caller.services.log.warn(`A job cannot be read: ${messageOf(error)}`);
      await sleep(MAX_PAUSE_MS, undefined, { signal });
    }
  }
}
