import type { FetchRequest } from './fetch.ts';
import type { Tips } from './remote-tips.ts';

const MAX_REMEMBERED_REFS = 500;

interface Batch {
  refs: Set<string>;
  /** Infinity while it waits for its turn, when it is recent enough for anyone. */
  startedAt: number;
  waiters: number;
  controller: AbortController;
  tips: Promise<Tips>;
}

export interface SharedFetch {
  fetch(
    refs: string[],
    options: { since: number; remote: FetchRequest['remote']; signal?: AbortSignal },
  ): Promise<(string | undefined)[]>;
  /** The remote is known to have changed: no fetch that has started so far is recent enough for anyone. */
  outdate(): void;
}

/** Runs one fetch at a time. Callers share one that is recent enough, and it is cancelled when the last one leaves. */
export function shareFetches(fetch: (request: FetchRequest) => Promise<Tips>): SharedFetch {
  const known = new Map<string, { startedAt: number; commit: string | undefined }>();
  const pending = new Set<Batch>();
  let outdatedAt = 0;
  let turn: Promise<unknown> = Promise.resolve();

  async function run(batch: Batch, remote: FetchRequest['remote']): Promise<Tips> {
    try {
      const { signal } = batch.controller;
      signal.throwIfAborted();
      batch.startedAt = Date.now();
      const tips = await fetch({ refs: [...batch.refs], remote, signal });
      if (known.size > MAX_REMEMBERED_REFS) known.clear();
      for (const ref of batch.refs) known.set(ref, { startedAt: batch.startedAt, commit: tips.get(ref) });
      return tips;
    } finally {
      pending.delete(batch);
    }
  }

  function enqueue(remote: FetchRequest['remote']): Batch {
    const batch: Batch = {
      refs: new Set(),
      startedAt: Infinity,
      waiters: 0,
      controller: new AbortController(),
      tips: turn.then(() => run(batch, remote)),
    };
    turn = batch.tips.catch(() => {});
    pending.add(batch);
    return batch;
  }

  function waitFor(batch: Batch, signal?: AbortSignal): Promise<Tips> {
    batch.waiters++;
    return new Promise((resolve, reject) => {
      function leave(): void {
        reject(signal?.reason);
        if (--batch.waiters > 0) return;
        pending.delete(batch);
        batch.controller.abort(signal?.reason);
      }
      signal?.addEventListener('abort', leave);
      batch.tips.then(resolve, reject).finally(() => signal?.removeEventListener('abort', leave));
    });
  }

  return {
    outdate() {
      outdatedAt = Date.now();
    },
    async fetch(refs, { remote, signal, ...options }) {
      signal?.throwIfAborted();
      const since = Math.max(options.since, outdatedAt + 1);
      return Promise.all(
        refs.map(async (ref) => {
          const last = known.get(ref);
          if (last && last.startedAt >= since) return last.commit;
          const batch =
            [...pending].find(
              ({ refs, startedAt }) => startedAt === Infinity || (startedAt >= since && refs.has(ref)),
            ) ?? enqueue(remote);
          batch.refs.add(ref);
          return (await waitFor(batch, signal)).get(ref);
        }),
      );
    },
  };
}
