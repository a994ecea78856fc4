import type { RunContext } from '../agent/agent.ts';
import { MAIN_SESSION, type Outcome, userMessage } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import type { Tool } from '../agent/tool.ts';
import { describeUsage, NO_USAGE } from '../agent/usage.ts';
import { UserError } from '../base/errors.ts';
import { duration } from '../base/text.ts';
import type { Usage } from '../models/types.ts';
import { codeReviewTool, readReviewRequest } from '../review/tool.ts';
import { commandList, commandNames, readPrompt, unknownCommand } from '../runs/commands.ts';
import { attend } from '../runs/external.ts';
import { mainAgent } from '../runs/main-agent.ts';
import { logProblems, readProject, resolveProject } from '../runs/project.ts';
import { rosterText } from '../runs/roster-view.ts';
import { isBuiltInReview, PLAN_SKILL, type Skill } from '../skills/catalog.ts';
import { skillText } from '../skills/tool.ts';
import type { Perform } from '../subagents/delegation.ts';
import { folderFiles } from '../workspace/folder.ts';
import { localProject } from './agents.ts';
import { type Environment, logFor } from './environment.ts';
import { assertRunnableHere, choiceOf, findRoot, type Local, type LocalOptions, withLocal } from './local.ts';
import { loadLocalEnvironment } from './local-environment.ts';
import { withLocalRun } from './local-run.ts';
import { printable, printJson, printResult } from './terminal.ts';

const SITUATION = "You are in the user's own checkout, and they read your final message in a terminal.";

interface Request {
  prompt: string;
  root: string;
  skill?: Skill;
  args: string;
}

export async function run(prompt: string, options: LocalOptions): Promise<number> {
  return runPrompt(prompt, options).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    return report({ status: 'failed', reason: error.message }, NO_USAGE, options);
  });
}

async function runPrompt(prompt: string, options: LocalOptions): Promise<number> {
  const environment = await loadLocalEnvironment(options);
  const { settings, redact } = environment;
  const [root, choice] = [findRoot(options.repo), choiceOf(options)];
  const source = readProject(folderFiles(root), settings);
  const project = resolveProject(await source, { settings, choice, tools: [] });
  const invocation = readPrompt(prompt, commandNames(project.skills));
  const { name = '', args = '' } = invocation.kind === 'command' ? invocation : {};
  const skill = project.skills.find((skill) => skill.name === name);
  if (skill && isBuiltInReview(skill))
    return (await import('./review.ts')).review(undefined, { ...options, focus: readReviewRequest(args).steer });
  if (name && !skill) return report(await runCommand(name, project.skills, environment, options), NO_USAGE, options);
  assertRunnableHere(project, environment);

  const startedAt = Date.now();
  const access = name === PLAN_SKILL ? 'read-only' : 'read-write';
  const { outcome, usage } = await withLocalRun(environment, root, (context) =>
    withLocal(environment, { ...context, root, source, choice, access }, async (local) => {
      logProblems(local.project, context.log);
      if (local.noSandbox) context.log.warn(`The agent cannot run commands. ${local.noSandbox}`);
      const ownTools = [reviewTool(environment, root, options, context)];
      const outcome = await ask({ prompt, root, skill, args }, { ...local, ownTools }, environment, context);
      return { outcome, usage: context.budget.total() };
    }),
  );
  const code = report('reason' in outcome ? { ...outcome, reason: redact(outcome.reason) } : outcome, usage, options);
  if (code === 0) process.stderr.write(`${duration(Date.now() - startedAt)}, ${describeUsage(usage)}\n`);
  return code;
}

async function ask(
  { prompt, root, skill, args }: Request,
  { project, tools, ownTools, mcp }: Local & { ownTools: Tool[] },
  { settings }: Environment,
  context: RunContext,
): Promise<Outcome> {
  // There is no later turn for a result to arrive in, so an external task is waited for.
  const perform: Perform = (task) =>
    attend({ ...task, ...context, mcp, servers: settings.mcp_servers, startedAt: Date.now(), kills: () => true });
  const situation = `${SITUATION} ${skill?.name === PLAN_SKILL ? 'You can change nothing.' : 'Your edits stay uncommitted.'}`;
  const agent = mainAgent(
    { project, settings, tools, ownTools, skill, perform, situation, root: Promise.resolve(root) },
    context,
  );
  const message = userMessage(...(skill ? [await skillText(skill, args)] : []), prompt);
  return runAgent(agent, { session: MAIN_SESSION, history: [], prompt: message, choice: skill?.choice }, context);
}

function reviewTool(environment: Environment, dir: string, options: LocalOptions, context: RunContext): Tool {
  return codeReviewTool(
    'Reviews the branch and its uncommitted changes with six detectors and a verifier.',
    async ({ steer }) => {
      const [{ reviewCheckout }, { reportText }] = await Promise.all([
        import('./review-checkout.ts'),
        import('../review/report.ts'),
      ]);
      const review = await reviewCheckout(environment, { dir, choice: choiceOf(options), steer }, context);
      return reportText(review, review.findings);
    },
  );
}

async function runCommand(
  name: string,
  skills: Skill[],
  environment: Environment,
  options: LocalOptions,
): Promise<Outcome> {
  const list = commandList(skills, (text) => text);
  switch (name) {
    case 'agents':
      return {
        status: 'answered',
        text: rosterText(await localProject(environment, options, logFor(environment, 'warn'))),
      };
    case 'help':
      return { status: 'answered', text: list };
    case 'clear':
    case 'stop':
      return {
        status: 'answered',
        text: `Nothing to ${name}: each "daiv run" is a conversation of its own, and Ctrl-C stops it.`,
      };
    default:
      return { status: 'failed', reason: unknownCommand(name, list) };
  }
}

function report(outcome: Outcome, usage: Usage, { json }: LocalOptions): number {
  const result = 'text' in outcome ? outcome.text : '';
  const error = errorOf(outcome);
  if (json) printJson({ status: outcome.status, result, error, usage });
  else if (result) printResult(result);
  if (error) process.stderr.write(`${printable(error)}\n`);
  return error ? 1 : 0;
}

function errorOf(outcome: Outcome): string | null {
  switch (outcome.status) {
    case 'answered':
      return null;
    case 'stopped':
      return `Stopped early: ${outcome.reason}. Edits so far are in your files; run again to go on from there.`;
    case 'failed':
      return outcome.reason;
    case 'cancelled':
      return 'Cancelled. Edits so far are in your files.';
  }
}
