import { createHash, randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import { z } from 'zod';
import type { Agent, RunContext } from '../agent/agent.ts';
import { type Outcome, userMessage } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import { defineTool, type Tool } from '../agent/tool.ts';
import { wellFormed } from '../base/text.ts';
import type { ExternalAgent } from '../tools/mcp/mcp.ts';
import { EXPLORE, GENERAL_PURPOSE } from './built-in.ts';
import reporting from './delegation.md?raw';
import { chainOf } from './main-model.ts';
import type { Subagent } from './types.ts';

const PREFIX = 'agent__';
const MAX_DESCRIPTION_CHARS = 1024;

/** A limit is checked before each model call, so it can be overshot by one call for each agent at work. */
const AT_ONCE = 8;

const DETACHED =
  'The task goes on in the background, and its result will reach you in a later message. Do not wait for it or send it again: say that it is under way, and finish what else you can.';

const briefing = z.object({ prompt: z.string().refine((text) => text.trim() !== '', 'write a briefing') });
const exploreBriefing = briefing.extend({ thoroughness: z.enum(['quick', 'medium', 'very thorough']).optional() });

export interface DelegationOptions {
  toolsOf(subagent: Subagent): Tool[];
  /** The repository's instructions, which every agent is given. */
  context: string;
  workRatioThreshold: number;
  run: RunContext;
}

/** Each subagent as a tool. The detectors are not among them: a review dispatches those. */
export function delegationTools(subagents: Subagent[], options: DelegationOptions): Tool[] {
  const slots = new PQueue({ concurrency: AT_ONCE });
  return subagents
    .filter(({ kind, name }) => kind !== 'detector' && (name !== GENERAL_PURPOSE || options.workRatioThreshold < 1))
    .map((subagent) =>
      defineTool<z.output<typeof exploreBriefing>>({
        name: toolName(subagent.name),
        description: describe(subagent, options.workRatioThreshold),
        isRepeatable: true,
        input: subagent.name === EXPLORE ? exploreBriefing : briefing,
        async run({ prompt, thoroughness = 'medium' }) {
          const text = subagent.name === EXPLORE ? `${prompt}\n\nThoroughness: ${thoroughness}` : prompt;
          const task = { session: randomUUID(), history: [], prompt: userMessage(text) };
          return report(subagent.name, await slots.add(() => runAgent(toAgent(subagent, options), task, options.run)));
        },
      }),
    );
}

/** `id` is also that of the task's subsession. */
export interface ExternalTask {
  id: string;
  agent: string;
  prompt: string;
}

/** Has an external agent do a task. Undefined when the task goes on, and its result will come as a later turn. */
export type Perform = (task: ExternalTask) => Promise<Outcome | undefined>;

export function externalTools(agents: ExternalAgent[], perform: Perform, run: RunContext): Tool[] {
  return agents.map(({ name, title, description }) =>
    defineTool({
      name: toolName(name),
      description: wellFormed(description.slice(0, MAX_DESCRIPTION_CHARS)),
      input: briefing,
      isRepeatable: true,
      async run({ prompt }) {
        const attempt = run.takeAttempt?.(name, userMessage(prompt));
        const id = attempt?.session ?? randomUUID();
        if (!attempt) {
          run.emit({ type: 'started', session: id, agent: name, model: title, kind: 'external' });
          run.emit({ type: 'prompt', session: id, message: userMessage(prompt) });
        }
        const outcome = await perform({ id, agent: name, prompt });
        return outcome ? report(name, outcome) : DETACHED;
      },
    }),
  );
}

/** The hash keeps a slug unique, and the same whichever other subagents there are. */
export function toolName(name: string): string {
  if (/^[\w-]{1,57}$/.test(name)) return PREFIX + name;
  const words =
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return `${PREFIX}${words.join('-').slice(0, 48)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

function describe({ name, description }: Subagent, threshold: number): string {
  if (name !== GENERAL_PURPOSE) return wellFormed(description.slice(0, MAX_DESCRIPTION_CHARS));
  return `${description} Use it when at least ${Math.round(threshold * 100)}% of a task's tokens would be intermediate work that this conversation does not need.`;
}

function toAgent(subagent: Subagent, { toolsOf, context }: DelegationOptions): Agent {
  return {
    name: subagent.name,
    instructions: [subagent.instructions, reporting.trim(), context].filter(Boolean).join('\n\n'),
    models: chainOf(subagent, subagent.fallbacks),
    pinned: subagent.pinned,
    tools: toolsOf(subagent),
  };
}

function report(name: string, outcome: Outcome): string {
  switch (outcome.status) {
    case 'answered':
      return outcome.text;
    case 'stopped':
      throw new Error(`${name} did not finish: ${outcome.reason}.${outcome.text && ` It last said:\n${outcome.text}`}`);
    case 'failed':
      throw new Error(`${name} failed: ${outcome.reason}`);
    case 'cancelled':
      throw new Error(`${name} was cancelled.`);
  }
}
