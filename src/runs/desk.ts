import { createRunContext, type RunContext } from '../agent/agent.ts';
import { createBudget } from '../agent/budget.ts';
import type { RunEvent } from '../agent/events.ts';
import { attemptsIn } from '../agent/resume.ts';
import { dollars } from '../agent/usage.ts';
import type { Journal } from '../store/events.ts';
import type { Run } from '../store/runs.ts';
import type { WorkTree } from '../workspace/work-trees.ts';
import { type Activity, noActivity, record } from './activity.ts';
import { type Checkout, findCheckout } from './checkout.ts';
import { type Job, ShuttingDown, trustedCommit } from './job.ts';
import { assertRunnable } from './main-agent.ts';
import { type Project, type ProjectFiles, readProject, resolveProject } from './project.ts';
import { earlierTurns } from './thread.ts';

/** All that agents need in order to work on a job. */
export interface Desk extends Checkout {
  job: Job;
  /** With no tools on offer yet. */
  project: Project;
  source: ProjectFiles;
  run: RunContext;
  journal: Journal;
  activity: Activity;
  /** The thread's earlier runs. */
  turns: Run[];
  /** What this run did before it was interrupted. */
  earlier: RunEvent[];
  /** Checked out while the prompt is put together. */
  tree: Promise<WorkTree>;
  root: Promise<string>;
}

export async function withDesk<Result>(
  job: Job,
  journal: Journal,
  work: (desk: Desk) => Promise<Result>,
): Promise<Result> {
  const { services, event, mirror, signal } = job;
  const { settings, store } = services;
  signal.throwIfAborted();
  const [source, turns, earlier] = await Promise.all([
    trustedCommit(job).then((commit) => readProject(mirror.files(commit), settings)),
    earlierTurns(job),
    store.events.ofRun(job.run.id),
  ]);
  const project = resolveProject(source, {
    settings,
    choice: job.choice,
    tools: [],
    repository: event.repository.path,
  });
  assertRunnable(project);
  const checkout = await findCheckout(job, project.config, turns);

  const activity = noActivity();
  const run = resume(job, journal, activity, earlier);
  const opening = mirror.checkout(checkout.commit);
  const tree = opening.then(async (tree) => {
    await tree.apply(Buffer.from(checkout.work?.patch ?? '', 'base64'));
    return tree;
  });
  const root = tree.then((tree) => tree.root);
  const settled = root.catch(() => {}); // whoever needs it hears of the failure
  try {
    return await work({ ...checkout, job, project, source, run, journal, activity, turns, earlier, tree, root });
  } finally {
    await settled;
    await (await opening.catch(() => undefined))?.release();
  }
}

/** A run that was interrupted goes on with what it has spent and done. */
function resume(job: Job, journal: Journal, activity: Activity, earlier: RunEvent[]): RunContext {
  const { services, signal, log } = job;
  const { limits } = services.settings;
  const run = createRunContext({
    models: services.models,
    budget: createBudget(limits, () => journal.flush().then(() => dailyLimit(job))),
    maxTurns: limits.turns,
    signal,
    log,
    takeAttempt: attemptsIn(earlier),
    emit(event) {
      // To the next worker, what a shutdown cut short is simply unfinished.
      if ((event.type === 'usage' && event.isEarlier) || (signal.reason instanceof ShuttingDown && isCutShort(event)))
        return;
      journal.write(event);
      record(activity, event);
    },
  });
  for (const event of earlier) {
    record(activity, event);
    if (event.type === 'usage') run.budget.spend(event.usage);
  }
  return run;
}

function isCutShort(event: RunEvent): boolean {
  return event.type === 'result'
    ? event.result.isCancelled === true
    : event.type === 'finished' && event.outcome.status === 'cancelled';
}

async function dailyLimit({ services, run }: Job): Promise<string | undefined> {
  const { repository_daily_cost_usd: ownLimit, daily_cost_usd: overallLimit } = services.settings.limits;
  const { repositoryUsd, overallUsd } = await services.store.spentToday(run.repository);
  const reached = (who: string, limit: number, key: string): string =>
    `${who} reached its daily cost limit of ${dollars(limit)} (limits.${key}), which starts afresh at 00:00 UTC`;
  if (repositoryUsd >= ownLimit) return reached('this repository', ownLimit, 'repository_daily_cost_usd');
  return overallUsd >= overallLimit ? reached('the bot', overallLimit, 'daily_cost_usd') : undefined;
}
