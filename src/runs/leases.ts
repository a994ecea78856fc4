import { type ClaimedRun, LeaseLost, type Runs } from '../store/runs.ts';
import { Stopped } from './job.ts';

export const LEASE_MS = 20_000;

/** A run that this worker has claimed. */
export interface Hold {
  run: ClaimedRun;
  controller: AbortController;
  /** When the last renewal that succeeded was asked for. */
  renewedAt: number;
  /** Another worker has it, or may have. */
  isLost?: boolean;
}

/** Also aborts the runs that have been stopped or taken over. */
export async function renewLeases(runs: Runs, holds: Hold[]): Promise<void> {
  if (holds.length === 0) return;
  const now = Date.now();
  const claimed = holds.map(({ run }) => run);
  const held = await runs.renew(claimed, LEASE_MS);
  for (const hold of holds) {
    const row = held.find(({ lease }) => lease === hold.run.lease);
    if (row) hold.renewedAt = now;
    else hold.isLost = true;
    if (!row) hold.controller.abort(new LeaseLost());
    else if (row.stopped && hold.run.lane !== 'triage') hold.controller.abort(new Stopped());
  }
}

/** After a pause, such as a frozen machine, another worker may have the run before the next renewal has said so. */
export async function assertHeld(runs: Runs, hold: Hold): Promise<void> {
  // A renewal that had to wait for the database is itself too old to go by.
  while (!hold.isLost && Date.now() - hold.renewedAt > LEASE_MS / 2) await renewLeases(runs, [hold]);
  if (hold.isLost) throw new LeaseLost();
}
