import { AsyncLocalStorage } from 'node:async_hooks';

// The clients that write to the outside world are shared by all runs, so each write asks whose it is.

const fences = new AsyncLocalStorage<() => Promise<void>>();

/** `check` throws once `work` may no longer write. */
export function fenced<Result>(check: () => Promise<void>, work: () => Result): Result {
  return fences.run(check, work);
}

/** Call it just before a write that cannot be taken back. */
export async function passFence(): Promise<void> {
  await fences.getStore()?.();
}

/** Call it just after one. No platform has a conditional post, so a worker that froze past the fence can only undo it. */
export async function undoIfOvertaken(undo: () => Promise<unknown>): Promise<void> {
  await passFence().catch(async (error: unknown) => {
    await fenced(async () => {}, undo);
    throw error;
  });
}
