import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 15;

/** By path. A connection that is garbage-collected would drop its lock. */
const held = new Map<string, unknown>();

/** Safe to call twice. */
export type Unlock = () => void;

/**
 * An exclusive lock among processes and within one; undefined when it is taken. Node has no file locks, so this
 * borrows SQLite's. The system frees it when its process dies, and never while a busy process still holds it.
 */
export async function tryLock(path: string): Promise<Unlock | undefined> {
  if (held.has(path)) return undefined;
  const { default: Database } = await import('libsql');
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const database = new Database(path, { timeout: 0 });
  try {
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    database.close();
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
  held.set(path, database);
  return () => {
    if (held.get(path) !== database) return;
    held.delete(path);
    database.close();
  };
}

export async function lock(path: string, signal: AbortSignal): Promise<Unlock> {
  for (;;) {
    const unlock = await tryLock(path);
    if (unlock) return unlock;
    await sleep(POLL_MS * (1 + Math.random()), undefined, { signal });
  }
}
