import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/store/database.ts';
import { createEvents } from '../../src/store/events.ts';
import { createRuns } from '../../src/store/runs.ts';
import { daiv } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { type Backing, onBothDatabases } from './backing.ts';

async function open(backing: Backing) {
  const database = await openDatabase({ ...backing, log: memoryLog().log });
  onTestFinished(() => database.sql.destroy());
  return database;
}

onBothDatabases((empty) => {
  test('several processes can set up one new database at once', async () => {
    for (let round = 0; round < 2; round++) {
      const { env } = await empty();
      const ended = await Promise.all([1, 2, 3, 4].map(() => daiv(['keys', 'list'], { env })));
      expect(ended).toMatchObject(Array(4).fill({ code: 0, stderr: '' }));
    }
  });

  test('connections that migrate in step with each other take turns', async () => {
    const backing = await empty();
    const [first] = await Promise.all([1, 2, 3, 4, 5, 6].map(() => open(backing)));
    expect(await first!.sql.selectFrom('runs').select('id').execute()).toEqual([]);
  });

  test('a build refuses a schema that is newer than it knows', async () => {
    const backing = await empty();
    await sql`insert into kysely_migration values ('9999-later', '2999-01-01')`.execute((await open(backing)).sql);
    expect(await daiv(['worker'], backing)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('it was written by a newer version of daiv. Upgrade this one'),
    });
  });

  test.each([[[]], [['busy']]])("a dead worker's run goes ahead of an older one (except: %j)", async (except) => {
    const runs = await withRuns('older', 'busy');
    await runs.claim('conversation', -1, { except: ['older'] });
    const choice = { except, lapsedBefore: Date.now() };
    expect(await runs.claim('conversation', 60_000, choice)).toMatchObject({ id: 'busy', crashes: 1 });
    expect(await runs.claim('conversation', 60_000, choice)).toMatchObject({ id: 'older', crashes: 0 });
  });

  test('a stopped run is urgent, even in a pause before a retry', async () => {
    const runs = await withRuns('paused', 'waiting', 'unstarted');
    const urgent = () => runs.claim('conversation', 60_000, { onlyUrgent: true });
    await runs.retryLater((await runs.claim('conversation', 60_000))!, 60_000);
    expect(await urgent()).toBeUndefined();
    for (const id of ['paused', 'unstarted']) await runs.stop(id, 'someone');
    expect([await urgent(), await urgent(), await urgent()]).toMatchObject([
      { id: 'paused', startedAt: expect.any(Number), crashes: 0 },
      { id: 'unstarted', startedAt: undefined },
      undefined,
    ]);
  });

  test('events are stored once when the answer to their commit is lost', async () => {
    const database = await open(await empty());
    const runs = createRuns(database);
    const trigger = { kind: 'prompt', via: 'chat' } as any;
    await runs.add({ id: 'run', eventKey: 'run', thread: 'run', repository: 'run', trigger });
    const { sql } = database;
    const transaction = sql.transaction.bind(sql);
    let tries = 0;
    const execute = async (work) => {
      await transaction().execute(work);
      if (tries++ % 2 === 0) throw new Error('Connection terminated');
    };
    const events = createEvents({ ...database, sql: Object.assign(sql, { transaction: () => ({ execute }) }) });
    const journal = events.journal((await runs.claim('triage', 60_000))!);
    const [status, text] = [
      { type: 'status', session: 'main', line: 'Working' },
      { type: 'text', session: 'main', delta: 'Hel' },
    ] as const;
    for (const event of [status, text]) {
      journal.write(event);
      await journal.flush();
    }
    expect([await events.ofRun('run'), await events.draft('run'), tries]).toEqual([[status], 'Hel', 4]);
  });

  async function withRuns(...ids: string[]) {
    const runs = createRuns(await open(await empty()));
    for (const id of ids)
      await runs.add({ id, eventKey: id, thread: id, repository: id, trigger: {} as any, intent: { kind: 'request' } });
    return runs;
  }
});
