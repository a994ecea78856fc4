import { randomUUID } from 'node:crypto';
import { UserError } from '../../base/errors.ts';
import type { AgentCallbacks } from '../../external/agent-tools.ts';
import { repositoryKey } from '../../runs/intake.ts';
import { findRepository, submit } from '../../runs/prompts.ts';
import type { PromptEvent } from '../../store/triggers.ts';
import { type AgentResult, CANCELLED, FORGOTTEN, type Task } from '../../tools/mcp/contract.ts';
import { derivedId } from '../derived-id.ts';
import { type ApiJob, type Caller, findJob, hasEnded, turnsOf, viewOf } from './job.ts';
import { followStatus } from './status.ts';
import { watchJob } from './watch.ts';

const CANCEL_WAIT_MS = 30_000;

/** A job that does nothing. It holds the id of a task whose cancellation arrived first. */
const PLACEHOLDER = '/stop';

/** The bot as another's external agent. A task is a job in a new thread of `written`, the repository. */
export function botAsAgent(caller: Caller, written: string | undefined, closing: AbortSignal): AgentCallbacks {
  const { key, services } = caller;
  const { runs } = services.store;

  /** No two keys share one. */
  const jobId = (taskId: string): string => derivedId(`${key.id}/${taskId}`);

  const find = async (taskId: string): Promise<ApiJob | undefined> =>
    (await findJob(jobId(taskId), caller)) ?? findJob(taskId, caller);

  async function start({
    taskId,
    prompt,
    callers = [],
  }: Omit<Task, 'onStatus' | 'signal'>): Promise<ApiJob | undefined> {
    if (!written) {
      throw new UserError(
        "run_agent needs a repository. Add ?repo=owner/name to this server's address, or use a key that is limited to exactly one.",
      );
    }
    const repository = await findRepository(written, services, key.repositories);
    const waiting = await Promise.all(callers.map((id) => runs.get(id)));
    if (waiting.some((run) => run?.repository === repositoryKey(repository))) {
      throw new UserError(
        `This task began with the agent for ${repository.path}, so handing it back would go round in a circle. Do it yourself, or say what you lack.`,
      );
    }
    const event: PromptEvent = {
      ...{ kind: 'prompt', repository, prompt, choice: {} },
      ...{ via: 'mcp', by: key.name, keyId: key.id, callers },
    };
    await submit({ id: jobId(taskId), threadId: randomUUID(), event }, services);
    return find(taskId);
  }

  return {
    async run(task) {
      const known = await find(task.taskId);
      const job = known ?? (task.resume ? undefined : await start(task));
      if (!job) return FORGOTTEN;
      const readNews = followStatus(services.store.events);
      let isRejoining = known !== undefined;
      const ended = await watchJob(job, caller, task.signal, async (job) => {
        const lines = await readNews(turnsOf(job));
        // Whoever comes back is told the latest line, not all of them again.
        for (const line of lines.slice(isRejoining ? -1 : 0)) task.onStatus(services.redact(line));
        isRejoining = false;
        return hasEnded(job);
      });
      return resultOf(ended, caller);
    },

    async cancel(taskId) {
      closing.throwIfAborted(); // the server is hanging up, and its jobs outlive it
      if (taskId === undefined)
        throw new UserError('Many tasks can run here at once. Give the task_id or the job_id of the one to cancel.');
      const job = (await find(taskId)) ?? (written ? await start({ taskId, prompt: PLACEHOLDER }) : undefined);
      if (!job || isPlaceholder(job) || (await runs.stop(job.root.id, key.name)).length === 0) return false;
      const deadline = Date.now() + CANCEL_WAIT_MS;
      const last = await watchJob(job, caller, closing, (job) => isAtRest(job) || Date.now() > deadline);
      if (!isAtRest(last)) throw new UserError('The task has been told to stop, and has not stopped yet.');
      return true;
    },
  };
}

function isPlaceholder({ root: { trigger } }: ApiJob): boolean {
  return trigger.kind === 'prompt' && trigger.prompt === PLACEHOLDER;
}

/** A stopped run that still waits for its first turn will do nothing with it. */
function isAtRest({ runs }: ApiJob): boolean {
  return runs.every(
    ({ finishedAt, stoppedBy, startedAt, lane }) => finishedAt || (stoppedBy && !startedAt && lane !== 'task'),
  );
}

function resultOf(job: ApiJob, { services }: Caller): AgentResult {
  if (isPlaceholder(job)) return CANCELLED;
  const { result, error } = viewOf(job, services.redact);
  if (!error) return { status: 'answered', text: result ?? '' };
  return { status: 'failed', reason: result?.includes(error) ? result : [error, result].filter(Boolean).join('\n\n') };
}
