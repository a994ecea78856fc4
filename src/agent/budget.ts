import { grouped } from '../base/text.ts';
import type { Settings } from '../config/settings.ts';
import type { Usage } from '../models/types.ts';
import { addUsage, dollars, NO_USAGE, totalTokens } from './usage.ts';

/** One for a run, shared by all of its agents. */
export interface Budget {
  spend(usage: Usage): void;
  total(): Usage;
  /** Which limit has been reached, if any. */
  exhausted(): Promise<string | undefined>;
  /**
   * Makes a model call, unless a limit is reached. It waits for the calls under way if they could reach one, each
   * reckoned as the dearest so far. So however many agents are at work, the run overshoots by about one call.
   */
  afford<Reply>(call: () => Promise<Reply>): Promise<{ reply: Reply } | { limit: string }>;
}

/** `otherLimit` is for limits that span runs. `costLimitName` is where the user sets `run_cost_usd`. */
export function createBudget(
  limits: Settings['limits'],
  otherLimit?: () => Promise<string | undefined>,
  costLimitName = 'limits.run_cost_usd',
): Budget {
  let total = NO_USAGE;
  const usd = { spent: 0, dearest: 0 };
  const unpricedTokens = { spent: 0, dearest: 0 };
  const underWay = new Set<Promise<unknown>>();

  function limitAfter(calls: number): string | undefined {
    if (usd.spent + calls * usd.dearest >= limits.run_cost_usd) {
      return `the run reached its cost limit of ${dollars(limits.run_cost_usd)} (${costLimitName})`;
    }
    if (unpricedTokens.spent + calls * unpricedTokens.dearest >= limits.run_tokens) {
      return `the run reached its limit of ${grouped(limits.run_tokens)} tokens (limits.run_tokens)`;
    }
    return undefined;
  }
  const exhausted = async (): Promise<string | undefined> => limitAfter(0) ?? otherLimit?.();

  return {
    spend(usage) {
      total = addUsage(total, usage);
      const [meter, amount] = usage.costUsd === null ? [unpricedTokens, totalTokens(usage)] : [usd, usage.costUsd];
      meter.spent += amount;
      meter.dearest = Math.max(meter.dearest, amount);
    },
    total: () => total,
    exhausted,
    async afford(call) {
      do {
        while (underWay.size > 0 && limitAfter(underWay.size)) await Promise.race(underWay);
        const limit = await exhausted();
        if (limit) return { limit };
      } while (limitAfter(underWay.size)); // another agent may have gone ahead meanwhile
      const reply = call();
      const settled: Promise<unknown> = Promise.allSettled([reply]).then(() => underWay.delete(settled));
      underWay.add(settled);
      return { reply: await reply };
    },
  };
}
