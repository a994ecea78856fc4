import { createRunContext, type RunContext } from '../../agent/agent.ts';
import { createBudget } from '../../agent/budget.ts';
import { CHARS_PER_TOKEN } from '../../agent/session.ts';
import { addUsage, NO_USAGE } from '../../agent/usage.ts';
import type { Price } from '../../config/providers.ts';
import { costOf } from '../../models/prices.ts';
import type { Models, Usage } from '../../models/types.ts';
import { REPORT_FINDINGS } from '../panel.ts';
import { type ReviewOptions, review } from '../review.ts';
import { shortHash } from '../scope.ts';
import type { Change, Reviewer } from '../types.ts';

/** How much work each agent does, at either end of an estimate. These are assumptions, not measurements. */
const EFFORT = {
  low: { turns: 1, outputPerTurn: 300 },
  high: { turns: 8, outputPerTurn: 1000 },
};
const TOKENS_READ_PER_TURN = 3000;

export type Estimate = Record<keyof typeof EFFORT, Usage>;

export interface Rehearsal {
  estimate: Estimate;
  /** Each model that would be called, with its thinking level. */
  models: string[];
  /** All that the agents would be told, less the change. */
  instructions: string;
  /** The same for two reviews that would be made in the same way. */
  fingerprint: string;
}

/** An agent's first request, in tokens. Agents with one `cacheKey` pay in full for `shared` once. */
interface Opening {
  model: string;
  cacheKey?: string;
  shared: number;
  own: number;
}

/** Runs the real review against a stand-in that finds nothing, to learn for free what a model would be sent. */
export async function rehearse(
  change: Change,
  reviewer: Reviewer,
  options: ReviewOptions & { prices: Record<string, Price> },
  run: RunContext,
): Promise<Rehearsal> {
  const openings: Opening[] = [];
  const [named, told] = [new Set<string>(), new Set<string>()];
  const models: Models = {
    contextWindow: run.models.contextWindow,
    async complete([{ model, thinkingLevel }], { system, tools, messages: [first], cacheKey }) {
      const [pack = '', role = ''] = first?.role === 'user' ? first.parts.map(({ text }) => text) : [];
      const shared = (JSON.stringify(tools) + system + pack).length / CHARS_PER_TOKEN;
      openings.push({ model, cacheKey, shared, own: role.length / CHARS_PER_TOKEN });
      named.add(`${model} (${thinkingLevel})`);
      told.add(system).add(role);
      const calls = [{ id: 'rehearsal', name: REPORT_FINDINGS.name, arguments: '{"findings":[]}' }];
      return { model, message: { role: 'assistant', text: '', calls }, stop: 'done', usage: NO_USAGE };
    },
  };
  const budget = createBudget(reviewer.limits);
  await review(change, reviewer, options, createRunContext({ ...run, models, budget, emit() {} }));

  const { verifier, config } = reviewer.project;
  const batches = new Map(openings.map((opening) => [opening.shared, { ...opening, model: verifier[0].model }]));
  const verifiers = options.plain ? [] : [...batches.values()];
  return {
    estimate: {
      low: usageOf(openings, EFFORT.low, options.prices),
      high: usageOf([...openings, ...verifiers], EFFORT.high, options.prices),
    },
    models: [...named],
    instructions: [...told].join('\n'),
    fingerprint: shortHash(
      openings.map(({ cacheKey, own }) => `${cacheKey} ${own}`).sort(),
      [...told].sort(),
      verifier[0],
      config.review.min_severity,
    ),
  };
}

function usageOf(
  openings: Opening[],
  { turns, outputPerTurn }: typeof EFFORT.low,
  prices: Record<string, Price>,
): Usage {
  const cached = new Set<string>();
  let total = NO_USAGE;
  for (const { model, cacheKey, shared, own } of openings) {
    let read = cached.has(model + cacheKey) ? shared : 0;
    let fresh = shared + own - read;
    cached.add(model + cacheKey);
    for (let turn = 0; turn < turns; turn++) {
      const tokens = { cacheReadTokens: Math.round(read), cacheWriteTokens: Math.round(fresh) };
      const usage = { ...NO_USAGE, ...tokens, outputTokens: outputPerTurn, costUsd: null };
      total = addUsage(total, { ...usage, costUsd: costOf(usage, model, prices[model]) });
      read += fresh;
      fresh = outputPerTurn + TOKENS_READ_PER_TURN;
    }
  }
  return total;
}
