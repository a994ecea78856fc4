import { expect, onTestFinished, test, vi } from 'vitest';
import { assertHeld, LEASE_MS } from '../../src/runs/leases.ts';
import { openDatabase } from '../../src/store/database.ts';
import { createRuns, LeaseLost } from '../../src/store/runs.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

const aMinutePasses = () => vi.setSystemTime(Date.now() + 60_000);

/** A run whose lease has lapsed. */
async function afterPause() {
  const database = await openDatabase({ dataDir: tempDir(), log: memoryLog().log });
  onTestFinished(() => database.sql.destroy());
  onTestFinished(() => void vi.useRealTimers());
  const runs = createRuns(database);
  await runs.add({ eventKey: 'run', thread: 'run', repository: 'run', trigger: {} as any });
  const hold = {
    run: (await runs.claim('triage', LEASE_MS))!,
    controller: new AbortController(),
    renewedAt: Date.now(),
  };
  aMinutePasses();
  return { runs, hold, takeOver: () => runs.claim('triage', LEASE_MS, { lapsedBefore: Date.now() }) };
}

test('a write that has waited out an outage of the database goes ahead, under a fresh lease', async () => {
  const { runs, hold, takeOver } = await afterPause();
  const { renew } = runs;
  vi.spyOn(runs, 'renew').mockImplementationOnce((...args) => renew(...args).finally(aMinutePasses));
  await assertHeld(runs, hold);
  expect(await takeOver()).toBeUndefined();
});

test('a write is refused once another worker has the run', async () => {
  const { runs, hold, takeOver } = await afterPause();
  await takeOver();
  await expect(assertHeld(runs, hold)).rejects.toThrow(LeaseLost);
  expect(hold.controller.signal.reason).toBeInstanceOf(LeaseLost);
});
