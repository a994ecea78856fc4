import { UserError } from '../base/errors.ts';
import type { Message, ModelChoice, ModelReply, ToolCall, ToolResult, Usage, UserMessage } from '../models/types.ts';
import type { Agent, RunContext } from './agent.ts';
import { withinWindow } from './compaction.ts';
import { type AgentEvent, type Outcome, userMessage } from './events.ts';
import { watchRepetition } from './repetition.ts';
import { unansweredCalls } from './resume.ts';
import { openSession, type Session } from './session.ts';
import { callTool } from './tool.ts';
import { addUsage, NO_USAGE } from './usage.ts';

/** Unusable replies that are put up with in a row. */
const MAX_STUMBLES = 2;

const REPEATING =
  'You keep making the same calls. Use what they returned, try something else, or finish with what you have.';
const DECLINED = 'The model declined to answer. Reword the request, or use another model.';

export interface Task {
  session: string;
  history: readonly Message[];
  prompt: UserMessage;
  /** The choice of the skill that the task starts with. */
  choice?: Partial<ModelChoice>;
  /** This session's events from an attempt that was cut short. `history` then already holds the prompt. */
  earlier?: AgentEvent[];
}

/** Runs an agent until it answers or has to stop. Never throws. */
export async function runAgent(agent: Agent, given: Task, run: RunContext): Promise<Outcome> {
  const task = { ...given, ...run.takeAttempt?.(agent.name, given.prompt) };
  const { earlier = [] } = task;
  const spent = await recall(agent, task, run);
  const finished = earlier.findLast((event) => event.type === 'finished');
  if (finished && finished.outcome.status !== 'cancelled') return finished.outcome;

  const startedAt = Date.now();
  const session = openSession(agent, task.session, task.history, run);
  if (!earlier.some(({ type }) => type === 'prompt')) {
    session.emit({
      type: 'started',
      agent: agent.name,
      model: agent.models[0].model,
      ...(agent.reportsWith && { kind: 'step' }),
    });
    session.emit({ type: 'prompt', message: task.prompt });
  }
  session.adopt(earlier.findLast((event) => event.type === 'adopted') ?? task.choice ?? {});
  const outcome = await converse(agent, session, task, run).catch((error: unknown): Outcome => {
    if (run.signal.aborted) return { status: 'cancelled' };
    if (error instanceof UserError) return { status: 'failed', reason: error.message };
    run.log.error({ err: error, agent: agent.name }, 'An agent crashed');
    return { status: 'failed', reason: "An internal error occurred. The operator's log has the details." };
  });
  session.emit({
    type: 'finished',
    outcome,
    usage: addUsage(spent, session.usage()),
    durationMs: Date.now() - startedAt,
  });
  return outcome;
}

/** Tells the caller again what an earlier attempt reported and spent, since the caller's own memory of it is gone. */
async function recall(agent: Agent, { session, earlier = [] }: Task, run: RunContext): Promise<Usage> {
  let spent = NO_USAGE;
  const reports = new Map<string, ToolCall>();
  for (const event of earlier) {
    if (event.type === 'usage') {
      spent = addUsage(spent, event.usage);
      run.emit({ ...event, session, isEarlier: true });
    }
    for (const call of event.type === 'reply' ? event.message.calls : []) reports.set(call.id, call);
    const call = event.type === 'result' && !event.result.isError && reports.get(event.result.callId);
    if (call && call.name === agent.reportsWith) await callTool(agent.tools, call, run);
  }
  return spent;
}

async function converse(agent: Agent, session: Session, task: Task, run: RunContext): Promise<Outcome> {
  const nextReply = withinWindow(agent, session, task.prompt, run);
  const judge = watchRepetition();
  const nudge = (text: string): void => session.emit({ type: 'prompt', message: userMessage(text) });
  const stop = (reason: string): Outcome => ({ status: 'stopped', reason, text: said });
  let said = '';
  let continuing = false;
  let stumbles = 0;

  const taken = task.earlier?.filter(({ type }) => type === 'reply').length ?? 0;
  const again = (taken > 0 ? unansweredCalls(task.history) : []).filter(
    ({ name }) => name === agent.reportsWith || agent.tools.some((tool) => tool.name === name && tool.isRepeatable),
  );
  const late = again.length > 0 && (await callTools(agent, session, again, run.signal));
  if (late) return { status: 'answered', text: late.text };

  for (let turn = taken; turn < run.maxTurns; turn++) {
    run.signal.throwIfAborted();
    const afforded = await run.budget.afford(() => {
      if (agent.reportsWith && turn > 0 && turn === run.maxTurns - 1)
        nudge(`This is your last turn. Call ${agent.reportsWith} now.`);
      return nextReply();
    });
    if ('limit' in afforded) return stop(afforded.limit);

    const { reply } = afforded;
    const { text, calls } = reply.message;
    if (reply.stop === 'refusal') return { status: 'failed', reason: DECLINED };
    if (text.trim() || calls.length > 0) session.emit({ type: 'reply', message: reply.message });
    if (text.trim()) said = continuing ? said + text : text;
    continuing = reply.stop === 'length' && calls.length === 0 && text.trim() !== '';

    const stumble = stumbleIn(reply, agent);
    if (stumble) {
      for (const { id } of calls)
        session.emit({ type: 'result', result: { callId: id, text: stumble.advice, isError: true } });
      if (++stumbles > MAX_STUMBLES) return stop(stumble.reason);
      if (calls.length === 0) nudge(stumble.advice);
      continue;
    }
    stumbles = 0;
    if (calls.length === 0) return { status: 'answered', text: said.trim() };

    const report = await callTools(agent, session, calls, run.signal);
    if (report) return { status: 'answered', text: report.text };
    const verdict = judge(calls);
    if (verdict === 'stop') return stop('the model kept repeating the same tool calls');
    if (verdict === 'remind') nudge(REPEATING);
  }
  return stop(`the agent reached its limit of ${run.maxTurns} turns`);
}

/** What is wrong with a reply that cannot be used: the advice for the model, and the reason should it not mend. */
function stumbleIn(
  { message: { text, calls }, stop }: ModelReply,
  { reportsWith }: Agent,
): { advice: string; reason: string } | undefined {
  if (calls.length === 0 && !text.trim()) {
    return {
      advice: 'Your reply was empty. Carry on with the task, or finish it.',
      reason: 'the model kept returning nothing',
    };
  }
  if (stop === 'length') {
    const next =
      calls.length > 0
        ? 'Nothing was run. Send the call again, in smaller pieces if it is long.'
        : 'Continue from exactly where it stopped.';
    return {
      advice: `Your reply was cut off at the output limit. ${next}`,
      reason: "the model's replies kept reaching its output limit",
    };
  }
  if (calls.length > 0 || !reportsWith) return undefined;
  return {
    advice: `Nobody reads your text. Finish by calling ${reportsWith}.`,
    reason: `the model never called ${reportsWith}`,
  };
}

/** Runs the calls side by side, and gives the result that ends the agent if there is one. */
async function callTools(
  agent: Agent,
  session: Session,
  calls: ToolCall[],
  signal: AbortSignal,
): Promise<ToolResult | undefined> {
  const results = await Promise.all(
    calls.map(async (call) => {
      const result = await callTool(agent.tools, call, { signal, adopt: session.adopt });
      session.emit({ type: 'result', result });
      return result;
    }),
  );
  const reports = results.filter((_, index) => calls[index]?.name === agent.reportsWith);
  return reports.some(({ isError }) => isError) ? undefined : reports.at(-1);
}
