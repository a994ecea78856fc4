import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/store/database.ts';
import { nextRun } from '../../src/store/order.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

test.each(['triage', 'conversation'] as const)(
  'the look for an urgent run in %s reads no waiting one',
  async (lane) => {
    const database = await openDatabase({ dataDir: tempDir(), log: memoryLog().log });
    onTestFinished(() => database.sql.destroy());
    const query = database.sql.selectNoFrom(sql`${nextRun(database, lane, 0, { onlyUrgent: true })}`.as('seq'));
    expect(JSON.stringify(await query.explain(undefined, sql`query plan`))).toContain('INDEX runs_held_or_stopped');
  },
);
