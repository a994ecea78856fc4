import { messageOf, UserError } from '../base/errors.ts';
import { literalWithCode } from '../base/markdown.ts';
import { ForgeError, hasStatus } from '../forge/http.ts';
import { type ClaimedRun, type Conclusion, LeaseLost } from '../store/runs.ts';
import type { Intent } from '../store/triggers.ts';
import { FetchFailed } from '../workspace/fetch.ts';
import { converse } from './conversation.ts';
import { runTask } from './external.ts';
import { causeOf, explain, failureText } from './failure.ts';
import { type Job, openJob, ShuttingDown, Stopped } from './job.ts';
import { mayShowProgress } from './progress.ts';
import type { Services } from './services.ts';
import { triage } from './triage.ts';

/** Pauses before a run is taken up again. The later ones are all `LONG_DELAY_MS`, since its thread waits too. */
const RETRY_DELAYS_MS = [500, 2000, 10_000, 60_000];
const LONG_DELAY_MS = 300_000;
/** An hour's worth. */
const MAX_RETRIES = 16;
/** Three days' worth, for a platform that is down, limits the bot or refuses its credentials. */
const MAX_OUTAGE_RETRIES = 868;
/** Someone is waiting, so trouble with the work itself is reported after this many of them. */
const WORK_RETRIES = 3;

const MAX_CRASHES = 3;
/** Past this, even authorising the run or posting its failure is taken for what kills workers. */
const HOPELESS_CRASHES = 10;

const DISK_FULL = "The bot's disk is full. Once its operator has freed some space, ask again.";

/** Takes a claimed run as far as it can go. Once it is authorised, every path ends in exactly one answer. */
export async function advance(run: ClaimedRun, services: Services, signal: AbortSignal): Promise<void> {
  const { runs } = services.store;
  const { trigger, intent } = run;
  const subject = 'subject' in trigger ? ` ${trigger.subject.kind} ${trigger.subject.number}` : '';
  const log = services.log.child({ run: run.id, delivery: run.delivery, on: trigger.repository.path + subject });
  let { conclusion } = run;
  let job: Job | undefined;

  function retryIn(delay: number): Promise<void> {
    log.warn(`Trying again in ${delay / 1000} s.`);
    return runs.retryLater(run, delay);
  }

  /** An answer that was paid for can still be read in the dashboard. */
  async function giveUp(cause: string): Promise<void> {
    const notice = `**The bot gave up, and posted no answer.** ${cause}`;
    // It may be the answer's text that is refused, as by a firewall that takes code for an attack.
    if (job?.place && conclusion) {
      const pointer = `${notice}\n\nThe operator can read the answer in the dashboard, under run ${run.id}.`;
      try {
        await job.forge.reply(job.place, { key: run.id, text: pointer, mayExist: true });
      } catch (error) {
        log.error(`The thread was not told either: ${messageOf(error)}`);
        if (isOutage(error) && run.retries < MAX_OUTAGE_RETRIES) return retryIn(LONG_DELAY_MS);
      }
    }
    const text = [notice, conclusion?.text].filter(Boolean).join('\n\n');
    await runs.conclude(run, { ...conclusion, status: 'failed', text });
    log.error('Giving up.');
    await runs.finish(run, 'failed');
  }

  if (run.crashes >= HOPELESS_CRASHES && intent?.kind !== 'task') {
    const cause = `${run.crashes} workers died on this run.`;
    log.error(cause);
    return giveUp(cause);
  }
  try {
    job = await openJob(run, { ...services, settings: await services.currentSettings() }, signal, log);
    conclusion ??= await (intent ? work(job, intent) : sort(job));
    if (!conclusion) return;
    await runs.conclude(run, conclusion);
    await post(job, conclusion);
    await runs.finish(run, conclusion.status);
    log.info(`Answered (${conclusion.status})`);
  } catch (error) {
    if (error instanceof LeaseLost || signal.reason instanceof LeaseLost)
      return log.warn('Another worker has taken over');
    if (signal.reason instanceof ShuttingDown) return runs.handOver(run);
    log.error({ err: error instanceof UserError ? undefined : error }, messageOf(error));
    // A plain 500 can be the platform's answer to this one text, for good. The notice finds that out.
    const isPatient = isOutage(error) && !(conclusion && hasStatus(error, 500));
    await (run.retries < (isPatient ? MAX_OUTAGE_RETRIES : MAX_RETRIES)
      ? retryIn(RETRY_DELAYS_MS[run.retries] ?? LONG_DELAY_MS)
      : giveUp(literalWithCode(causeOf(error, run.id))));
  }
}

function isOutage(error: unknown): boolean {
  return hasStatus(error, 401, 429) || (error instanceof ForgeError && mayPass(error));
}

async function sort(job: Job): Promise<Conclusion | undefined> {
  const { services, run, event, log } = job;
  const result = await triage(job);
  if (result.next === 'discard') {
    if (result.refusal) log.info(`Refused: ${result.refusal}`);
    await services.store.runs.discard(run);
    return undefined;
  }
  const acknowledged =
    (event.kind === 'comment' || event.kind === 'label') &&
    job.forge.acknowledge(event).catch((error: unknown) => log.warn(`No reaction added: ${messageOf(error)}`));
  if (result.next === 'converse') {
    await services.store.runs.promote(run, result.intent);
    services.queue.wake('conversation');
  }
  const conclusion = result.next === 'answer' ? await reporting(job, result.answer) : undefined;
  await acknowledged;
  return conclusion;
}

function work(job: Job, intent: Intent): Promise<Conclusion | undefined> {
  return reporting(job, async () => {
    // A task is only watched, so it is never what killed a worker.
    if (intent.kind === 'task') return runTask(job, intent);
    if (job.run.crashes >= MAX_CRASHES)
      throw new UserError(`The worker died ${MAX_CRASHES} times while on this run. The operator's log may say why.`);
    return converse(job, intent);
  });
}

/** Turns a failure into the run's answer, unless it is worth another try. */
async function reporting(job: Job, answer: () => Promise<Conclusion | undefined>): Promise<Conclusion | undefined> {
  try {
    return await answer();
  } catch (error) {
    if (!(job.signal.reason instanceof Stopped)) {
      if (job.run.retries < WORK_RETRIES && mayPass(error)) throw error;
      return {
        status: 'failed',
        text: failureText(explain(isDiskFull(error) ? new UserError(DISK_FULL) : error, job), job),
      };
    }
    await job.services.store.runs.stop(job.run.id, job.run.stoppedBy ?? 'its run'); // tasks that it has only just started
    return { status: 'stopped', text: 'Stopped, as asked.' };
  }
}

/** What nobody foresaw is most often the machine's trouble, such as a lost connection. Finished steps are not repeated. */
function mayPass(error: unknown): boolean {
  if (error instanceof ForgeError) return error.status === undefined || error.status >= 500;
  return error instanceof FetchFailed || !(error instanceof UserError);
}

/** In the words of the system, of git or of SQLite. */
function isDiskFull(error: unknown): boolean {
  return /no space left on device|disk quota exceeded|out of diskspace|disk is full/i.test(messageOf(error));
}

async function post(job: Job, { text, folds }: Conclusion): Promise<void> {
  const { forge, place, run } = job;
  if (!place) return;
  const hasProgress = mayShowProgress(job);
  // A run that is older than this process may come from a backup, and have been answered since that was taken.
  const mayExist = hasProgress || run.conclusion !== undefined || run.createdAt < performance.timeOrigin;
  if (text !== undefined) await forge.reply(place, { key: run.id, text, folds, mayExist });
  else if (hasProgress) await forge.withdraw(place, run.id);
}
