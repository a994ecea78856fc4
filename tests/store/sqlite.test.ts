import { open } from 'node:fs/promises';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openDatabase } from '../../src/store/database.ts';
import { gate, until } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

it('holds each write until a sync that began after it has ended, and shares that sync', async () => {
  const { sql } = await openDatabase({ dataDir: tempDir(), log: memoryLog().log });
  const file = await open(import.meta.filename);
  const syncs: ReturnType<typeof gate>[] = [];
  const spy = vi.spyOn(Object.getPrototypeOf(file), 'datasync').mockImplementation(() => {
    syncs.push(gate());
    return syncs.at(-1)!.opened;
  });
  onTestFinished(async () => {
    spy.mockRestore();
    await Promise.all([file.close(), sql.destroy()]);
  });
  const done: string[] = [];
  const write = (name: string) =>
    sql
      .transaction()
      .execute((transaction) => transaction.deleteFrom('runs').execute())
      .then(() => done.push(name));

  const first = write('first');
  await until(() => syncs.length === 1);
  const later = [write('second'), write('third')];
  await sql.selectFrom('runs').select('id').execute();
  expect(done).toEqual([]);

  syncs[0]!.open();
  await first;
  await until(() => syncs.length === 2);
  expect(done).toEqual(['first']);
  syncs[1]!.open();
  await Promise.all(later);
  expect(syncs).toHaveLength(2);

  spy.mockRejectedValueOnce(new Error('EIO'));
  await expect(write('failed')).rejects.toThrow('EIO');
});

it('waits for another process off the event loop, and still commits after a wait that failed', async () => {
  const dataDir = tempDir();
  const { sql } = await openDatabase({ dataDir, log: memoryLog().log });
  const other = new Sqlite(join(dataDir, 'daiv.db'));
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(async () => {
    vi.useRealTimers();
    other.close();
    await sql.destroy();
  });
  const write = (count: number, status: 'failed' | 'stopped' | 'successful') =>
    sql.insertInto('forgotten_runs').values({ status, count }).execute();

  other.exec('BEGIN IMMEDIATE');
  const refused = expect(write(1, 'failed')).rejects.toThrow('database is locked');
  await new Promise(setImmediate);
  vi.setSystemTime(Date.now() + 60_000);
  await refused;
  const patient = write(2, 'stopped');
  await new Promise(setImmediate);
  other.exec('COMMIT');
  await patient;
  await expect(write(3, 'stopped')).rejects.toThrow('UNIQUE');
  await write(4, 'successful');
  expect(other.prepare('select count from forgotten_runs order by count').all()).toEqual([{ count: 2 }, { count: 4 }]);
});

it('fails the statements that are still waiting when it is closed', async () => {
  const dataDir = tempDir();
  const { sql } = await openDatabase({ dataDir, log: memoryLog().log });
  const other = new Sqlite(join(dataDir, 'daiv.db'));
  onTestFinished(() => void other.close());
  other.exec('BEGIN IMMEDIATE');
  const waiting = Promise.allSettled([sql.deleteFrom('runs').execute(), sql.selectFrom('runs').select('id').execute()]);
  await new Promise(setImmediate);
  await sql.destroy();
  const failure = { status: 'rejected', reason: { message: 'The database is closed' } };
  expect(await waiting).toMatchObject([failure, failure]);
});
