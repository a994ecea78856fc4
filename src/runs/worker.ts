import PQueue from 'p-queue';
import { messageOf } from '../base/errors.ts';
import { fenced } from '../base/fence.ts';
import { within } from '../base/waiting.ts';
import { outlastingOutages } from '../store/postgres.ts';
import { LeaseLost } from '../store/runs.ts';
import type { Lane } from '../store/schema.ts';
import { createClaims } from './claims.ts';
import { ShuttingDown, Stopped } from './job.ts';
import { assertHeld, type Hold, renewLeases } from './leases.ts';
import { advance } from './pipeline.ts';
import type { Services } from './services.ts';

/** How often leases are renewed, `/stop` is noticed, and the database is polled for runs whose wake-up was lost. */
const TICK_MS = 500;
/** How long runs get to wind down, and then the database to take them back. Docker kills after ten seconds. */
const WIND_DOWN_MS = 5000;
const HAND_OVER_MS = 1500;
/** Lets a write that a run still had under way arrive, before the next worker looks for it. */
const SETTLE_MS = 3000;
const TRIAGE_SLOTS = 16;
/** Watching an external agent's task costs no more than a connection. */
const TASK_SLOTS = 256;

export interface Worker {
  /** Hands unfinished runs back, for the next worker to continue. */
  close(): Promise<void>;
}

/** Each lane has slots of its own, so that a command never waits behind an agent. */
export function startWorker(services: Services): Worker {
  const { store, queue, log } = services;
  const active = new Set<Hold>();
  const claim = createClaims(store.runs);
  const newSlots = (): Record<Lane, PQueue> => ({
    triage: new PQueue({ concurrency: TRIAGE_SLOTS }),
    conversation: new PQueue({ concurrency: services.settings.limits.concurrent_runs }),
    task: new PQueue({ concurrency: TASK_SLOTS }),
  });
  const slots = newSlots();
  /** As many again, for what must not wait for a slot: a dead worker's runs, and the answers of stopped ones. */
  const reserve = newSlots();
  let closing = false;
  let lastComplaint: string | undefined;

  function complain(error: unknown): void {
    if (error instanceof LeaseLost) return;
    const complaint = `The worker cannot use the database: ${messageOf(error)}`;
    if (complaint !== lastComplaint) log.error(complaint);
    lastComplaint = complaint;
  }

  /** Looks for a run as soon as the lane has a free slot. One waiting look is enough: each find starts the next. */
  async function look(lane: Lane, from = slots): Promise<void> {
    if (!closing && from[lane].size === 0) await from[lane].add(() => takeRun(lane, from)).catch(complain);
  }

  async function takeRun(lane: Lane, from: typeof slots): Promise<void> {
    const renewedAt = Date.now();
    const busy = [...active].filter(({ run }) => run.lane === lane).map(({ run }) => run.repository);
    // A worker that has gone over its limit starts nothing new until it is back under it.
    const isFull = from === reserve || slots[lane].pending + reserve[lane].pending > slots[lane].concurrency;
    const run = closing ? undefined : await claim(lane, { busy, isFull });
    lastComplaint = undefined;
    if (!run) return;
    if (closing) return store.runs.handOver(run);
    const hold: Hold = { run, controller: new AbortController(), renewedAt };
    const { signal } = hold.controller;
    if (run.stoppedBy && lane !== 'triage') hold.controller.abort(new Stopped());
    active.add(hold);
    void look(lane, from);
    await fenced(
      async () => (active.has(hold) ? assertHeld(store.runs, hold) : undefined),
      () => outlastingOutages(signal, () => advance(run, services, signal)),
    ).finally(() => active.delete(hold));
    void look('conversation'); // this run may have been holding up its thread
    if (lane === 'triage') void look(lane); // or its repository's share of triage
  }

  /** For a run that does not heed its signal, such as one that is waiting out a rate limit. It can write no more. */
  async function abandon(hold: Hold): Promise<void> {
    hold.isLost = true;
    await store.runs.handOver(hold.run, SETTLE_MS).catch(complain);
  }

  const lanes = Object.keys(slots) as Lane[];
  for (const lane of lanes) queue.consume(lane, slots[lane].concurrency, () => look(lane));
  let renewal: Promise<void> | undefined;
  const timer = setInterval(() => {
    for (const lane of lanes) void look(lane, slots[lane].pending < slots[lane].concurrency ? slots : reserve);
    renewal ??= renewLeases(store.runs, [...active])
      .catch(complain)
      .finally(() => {
        renewal = undefined;
      });
  }, TICK_MS);

  return {
    async close() {
      closing = true;
      for (const { controller } of active) controller.abort(new ShuttingDown());
      await within(WIND_DOWN_MS, Promise.all(lanes.flatMap((lane) => [slots[lane].onIdle(), reserve[lane].onIdle()])));
      clearInterval(timer);
      await within(HAND_OVER_MS, Promise.all([renewal, ...[...active].map(abandon)]));
    },
  };
}
