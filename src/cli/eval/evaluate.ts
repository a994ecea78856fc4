import { createInterface } from 'node:readline/promises';
import { createRunContext } from '../../agent/agent.ts';
import { createBudget } from '../../agent/budget.ts';
import { UserError } from '../../base/errors.ts';
import { plural } from '../../base/text.ts';
import { isScored } from '../../review/eval/score.ts';
import { localGit } from '../../workspace/git.ts';
import { withScratch } from '../../workspace/scratch.ts';
import { logFor, modelsFor } from '../environment.ts';
import type { EvalFlags } from '../eval-command.ts';
import { findRoot } from '../local.ts';
import { loadLocalEnvironment } from '../local-environment.ts';
import { configureNetwork } from '../network.ts';
import { toldToEnd } from '../signals.ts';
import { printable, printJson, printResult } from '../terminal.ts';
import { forecastOf, forecastText } from './forecast.ts';
import { gatherCases } from './gather.ts';
import { type Bench, planCases } from './plan.ts';
import { replay } from './replay.ts';
import { reportJson, reportText } from './report.ts';
import { repositories } from './repositories.ts';
import { sidesOf } from './settings.ts';

const say = (line: string): void => void process.stderr.write(`${printable(line)}\n`);

/** Prints what there is, and then throws unless every case was reviewed to the end. */
export async function evaluate(flags: EvalFlags): Promise<void> {
  const environment = await loadLocalEnvironment(flags);
  const { settings, variables } = environment;
  const limits = { ...settings.limits, run_cost_usd: flags.maxCost ?? settings.limits.run_cost_usd };
  const root = findRoot(flags.repo);
  await configureNetwork(variables);

  // Many cases share their rules, and would repeat what is wrong with them.
  const logged = new Set<string>();
  const log = logFor(environment, 'warn', (line) => {
    if (!logged.has(line)) process.stderr.write(line);
    logged.add(line);
  });
  const controller = new AbortController();
  toldToEnd().then(() => controller.abort(new UserError('Cancelled.')));
  const { signal } = controller;
  const run = createRunContext({
    models: modelsFor(environment, log),
    budget: createBudget(limits, undefined, '--max-cost'),
    maxTurns: limits.turns,
    signal,
    log,
    emit(event) {
      if (event.type === 'retry') log.warn(`${event.failed} failed, trying again: ${event.reason}`);
    },
  });

  await withScratch((scratch) => {
    const open = repositories(environment, { scratch, log, signal, say });
    const bench = { environment: { ...environment, settings: { ...settings, limits } }, root, scratch, open, run, say };
    return measure(flags, { ...bench, git: localGit(variables) });
  });
}

async function measure(flags: EvalFlags, bench: Bench): Promise<void> {
  const { signal, budget } = bench.run;
  const sides = await sidesOf(flags, bench);
  const { planned, badCases } = await planCases(await gatherCases(flags, bench), sides, bench);
  for (const { name, reason } of badCases) say(`Left out ${name}: ${reason}`);
  if (planned.length === 0) throw new UserError('No case can be run.');

  const forecast = forecastOf(planned, sides, bench.environment.settings.limits);
  let unfinished = badCases.length;
  if (flags.dryRun) {
    if (flags.json) printJson({ ...forecast, badCases });
    else printResult(forecastText(forecast, 'with cases'));
  } else {
    say(forecastText(forecast, 'without cases'));
    if (!flags.yes && process.stdin.isTTY && process.stderr.isTTY) await confirm(signal);
    const cases = await replay(planned, flags.within, bench);
    const evaluation = { settings: forecast.settings, within: flags.within, cases, badCases, usage: budget.total() };
    if (flags.json) printJson(reportJson(evaluation));
    else printResult(reportText(evaluation));
    unfinished += cases.filter(({ results }) => !results.every(isScored)).length;
  }
  if (unfinished === 0) return;
  const advice = (await budget.exhausted())
    ? ' For more, raise --max-cost, or limits.run_tokens if no price is known.'
    : '';
  const count = `${unfinished} of ${plural(planned.length + badCases.length, 'case')}`;
  throw new UserError(`${signal.aborted ? 'Cancelled. ' : ''}${count} could not be scored.${advice}`);
}

async function confirm(signal: AbortSignal): Promise<void> {
  process.stderr.write('Go on? [y/N] ');
  for await (const answer of createInterface({ input: process.stdin, signal })) {
    if (/^y(es)?$/i.test(answer.trim())) return;
    break;
  }
  throw new UserError('Cancelled. No model was called.');
}
