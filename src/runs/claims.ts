import type { ClaimedRun, Runs } from '../store/runs.ts';
import type { Lane } from '../store/schema.ts';
import { LEASE_MS } from './leases.ts';

/** After an outage of the database or a pause of the machine, every lease may have lapsed, and no worker has died. */
const RENEWAL_MS = 5000;
/** A worker with no free slot leaves a lapsed run this long to those that have one. */
const DEFERENCE_MS = 2000;
/** A repository whose git is slow must leave some of triage's slots for the others. */
const TRIAGE_SLOTS_PER_REPOSITORY = 12;

/** `busy` has the repository of each run of the lane that the worker holds. */
type Claim = (lane: Lane, load: { busy: string[]; isFull: boolean }) => Promise<ClaimedRun | undefined>;

/** Chooses one worker's next run. */
export function createClaims(runs: Runs): Claim {
  let lastServed: string[] = [];
  let answeredAt = Date.now();
  let patientUntil = 0;

  return async (lane, { busy, isFull }) => {
    async function claim(except: string[] = []): Promise<ClaimedRun | undefined> {
      const now = Date.now();
      if (now - answeredAt > LEASE_MS / 2) patientUntil = now + RENEWAL_MS;
      const lapsedBefore = now < patientUntil ? undefined : now - (isFull ? DEFERENCE_MS : 0);
      const run = await runs.claim(lane, LEASE_MS, { lapsedBefore, onlyUrgent: isFull, except });
      answeredAt = Math.max(answeredAt, now);
      return run;
    }

    if (isFull || lane === 'task') return claim();
    if (lane === 'triage')
      return claim(busy.filter((one) => busy.filter((other) => other === one).length >= TRIAGE_SLOTS_PER_REPOSITORY));
    // A free slot goes first to a repository that has none, however long a busy one's runs have waited.
    const served = [...busy, ...lastServed];
    const run = (served.length > 0 && (await claim(served))) || (await claim());
    lastServed = run ? [run.repository] : [];
    return run;
  };
}
