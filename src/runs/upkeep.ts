import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { plural } from '../base/text.ts';
import type { Services } from './services.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** A worker's: deletes what is past its retention, at start and then every hour. */
export async function keepTidy({ settings, store, mirrors, log }: Services, signal: AbortSignal): Promise<void> {
  const { runs_days: runs, mirrors_days: mirrorsDays, work_trees_days: trees } = settings.retention;
  const ago = (days: number): number => Date.now() - days * DAY_MS;
  // Apart, so that a folder that cannot be removed does not keep every conversation for ever.
  await Promise.all([
    repeat('Old files were not removed', 60 * MINUTE_MS, log, signal, () =>
      mirrors.removeUnused({ trees: ago(trees), mirrors: ago(mirrorsDays) }),
    ),
    repeat('Old runs were not removed', 60 * MINUTE_MS, log, signal, async () => {
      const count = await store.forget(ago(runs));
      if (count > 0)
        log.info(`Deleted ${plural(count, 'conversation')} idle for over ${plural(runs, 'day')} (retention.runs_days)`);
    }),
  ]);
}

/** A server's: asks a GitHub App's failed webhooks to be sent again, at start and then every five minutes. */
export function keepRecovering({ forges, store, log }: Services, signal: AbortSignal): Promise<void> {
  let since: number | undefined;
  return repeat('Failed deliveries were not asked for', 5 * MINUTE_MS, log, signal, async () => {
    const startedAt = Date.now();
    // What failed before this installation's first run was another's to answer.
    since ??= (await store.inUseSince()) ?? startedAt;
    const count = await forges.github?.recover?.(since);
    if (count) log.info(`Asked GitHub again for ${plural(count, 'failed webhook')}`);
    // GitHub can list a delivery some minutes late.
    else since = Math.max(since, startedAt - 15 * MINUTE_MS);
  });
}

async function repeat(
  failure: string,
  pauseMs: number,
  log: Log,
  signal: AbortSignal,
  work: () => Promise<void>,
): Promise<void> {
  while (!signal.aborted) {
    await work().catch((error: unknown) => signal.aborted || log.warn(`${failure}: ${messageOf(error)}`));
    // Uneven, so that processes that started together drift apart.
    await sleep(pauseMs * (0.8 + Math.random() * 0.4), undefined, { signal }).catch(() => {});
  }
}
