import { createRunContext, type RunContext } from '../agent/agent.ts';
import { createBudget } from '../agent/budget.ts';
import { UserError } from '../base/errors.ts';
import { type Environment, logFor, modelsFor } from './environment.ts';
import { configureNetwork } from './network.ts';
import { createProgress } from './progress.ts';

/** Gives `work` a run that shows its progress on standard error and that Ctrl-C cancels. */
export async function withLocalRun<Result>(
  environment: Environment,
  root: string,
  work: (run: RunContext) => Promise<Result>,
): Promise<Result> {
  const { limits } = environment.settings;
  const [progress] = await Promise.all([createProgress(process.stderr, root), configureNetwork(environment.variables)]);
  const log = logFor(environment, 'warn', progress.print);
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort(new UserError('Cancelled.')));
  const run = createRunContext({
    models: modelsFor(environment, log),
    budget: createBudget(limits),
    maxTurns: limits.turns,
    signal: controller.signal,
    log,
    emit: progress.show,
  });
  return work(run).finally(progress.close);
}
