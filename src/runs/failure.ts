import { messageOf, UserError } from '../base/errors.ts';
import { literalWithCode } from '../base/markdown.ts';
import { LeaseLost } from '../store/runs.ts';
import { addressed, type Job } from './job.ts';

/** Logs a failure and gives the words for it. Rethrows what is no failure of the run's: a cancellation, a lost lease. */
export function explain(error: unknown, { run, signal, log }: Job): string {
  if (signal.aborted || error instanceof LeaseLost) throw error;
  log.error({ err: error instanceof UserError ? undefined : error }, messageOf(error));
  return causeOf(error, run.id);
}

export function causeOf(error: unknown, runId: string): string {
  return error instanceof UserError
    ? error.message
    : `An internal error occurred. The operator's log has the details, under run ${runId}.`;
}

export function failureText(cause: string, job: Job): string {
  // The same label on the same text starts no second run.
  const retry = job.event.kind === 'label' ? [`To try again, ${addressed(job, 'try again')}.`] : [];
  return `**This run failed.** ${[...cause.split('\n').map(literalWithCode), ...retry].join('\n\n')}`;
}
