import { setImmediate as tick } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { createBudget } from '../../src/agent/budget.ts';
import { NO_USAGE } from '../../src/agent/usage.ts';

const LIMITS: any = { run_cost_usd: 20, run_tokens: 2000 };

it.each([
  ['limits.run_cost_usd', { ...NO_USAGE, costUsd: 1 }],
  ['limits.run_tokens', { ...NO_USAGE, inputTokens: 100, costUsd: null }],
])('agents work side by side, and together stop at %s', async (name, usage) => {
  const budget = createBudget(LIMITS);
  const calls = { made: 0, now: 0, mostAtOnce: 0 };
  async function call() {
    calls.made++;
    calls.mostAtOnce = Math.max(calls.mostAtOnce, ++calls.now);
    await tick();
    calls.now--;
    budget.spend(usage);
  }
  async function agent(): Promise<string> {
    const afforded = await budget.afford(call);
    return 'limit' in afforded ? afforded.limit : agent();
  }
  expect(await Promise.all(Array.from({ length: 8 }, agent))).toEqual(Array(8).fill(expect.stringContaining(name)));
  expect(calls).toMatchObject({ made: 20, mostAtOnce: 8 });
});

it('lets a waiting call go ahead when the one under way fails', async () => {
  const budget = createBudget(LIMITS);
  budget.spend({ ...NO_USAGE, costUsd: 15 });
  const failing = budget.afford(() => tick().then(() => Promise.reject(new Error('Down.'))));
  const waiting = budget.afford(async () => 'A reply.');
  await expect(failing).rejects.toThrow('Down.');
  expect(await waiting).toEqual({ reply: 'A reply.' });
});
