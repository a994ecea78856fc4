import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DatabaseConnection, type Driver, Kysely, SqliteAdapter, SqliteDialect, SqliteDriver } from 'kysely';
import type Sqlite from 'libsql';
import type { Database } from './schema.ts';

const BUSY_MS = 10_000;
const MAX_STATEMENTS = 200;

/**
 * A write is on the disk before its promise resolves, since an acknowledged webhook must survive a power cut. SQLite's
 * `synchronous = FULL` does that by syncing the log at each commit, on the event loop. Here the same sync is made in
 * the background, and one serves every commit that is waiting for it.
 */
export async function openSqlite(dataDir: string): Promise<Database> {
  const file = join(dataDir, 'daiv.db');
  const sqlite = new (await import('libsql')).default(file);
  sqlite.exec(
    `PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON`,
  );
  // The first read makes the log, which then stays for as long as any connection is open.
  sqlite.exec('PRAGMA user_version');
  const log = await open(`${file}-wal`, 'r+');
  const sync = grouped(() => log.datasync());

  const statements = new Map<string, Sqlite.Statement>();
  const database = {
    get inTransaction() {
      return sqlite.inTransaction;
    },
    prepare(sql: string) {
      if (statements.size >= MAX_STATEMENTS) statements.clear();
      const statement = statements.get(sql) ?? sqlite.prepare(sql);
      statements.set(sql, statement);
      return statement;
    },
    close: () => sqlite.close(),
  };

  class DurableDriver extends SqliteDriver {
    #mayHaveWritten = false;

    override async acquireConnection(): Promise<DatabaseConnection> {
      const connection = await super.acquireConnection();
      return {
        streamQuery: (query) => connection.streamQuery(query),
        executeQuery: async (query) => {
          assertOpen(sqlite);
          if (sqlite.inTransaction || query.sql.startsWith('select ')) return connection.executeQuery(query);
          await beginWriting(sqlite);
          // Even a write that changes nothing waits: a second delivery of a webhook relies on the first one's row.
          this.#mayHaveWritten = true;
          if (query.sql === 'begin') return { rows: [] };
          try {
            const result = await connection.executeQuery<never>(query);
            sqlite.exec('COMMIT');
            return result;
          } finally {
            if (sqlite.inTransaction) sqlite.exec('ROLLBACK');
          }
        },
      };
    }

    /** Kysely awaits this at the end of each statement or transaction. */
    override async releaseConnection(): Promise<void> {
      const synced = this.#mayHaveWritten && sync();
      this.#mayHaveWritten = false;
      await Promise.all([super.releaseConnection(), synced]);
    }

    override async destroy(): Promise<void> {
      await sync().finally(() => Promise.all([log.close(), super.destroy()]));
    }
  }

  class Dialect extends SqliteDialect {
    override createDriver(): Driver {
      return new DurableDriver({ database });
    }

    /** Kysely does not run SQLite's migrations in a transaction unless told that it can, and one cut short would be left half done. */
    override createAdapter(): SqliteAdapter {
      return Object.defineProperty(new SqliteAdapter(), 'supportsTransactionalDdl', { value: true });
    }
  }

  return { dialect: 'sqlite', sql: new Kysely({ dialect: new Dialect({ database }) }) };
}

/**
 * Takes the write lock before a statement can ask for it. SQLite would wait for it on the event loop, and libsql leaves
 * a statement that was refused it unfinished, after which the connection's writes succeed and are never committed.
 */
async function beginWriting(sqlite: Sqlite.Database): Promise<void> {
  const startedAt = Date.now();
  for (;;) {
    try {
      sqlite.exec('PRAGMA busy_timeout = 0; BEGIN IMMEDIATE');
      return;
    } catch (error) {
      const isBusy = (error as { code?: string }).code?.startsWith('SQLITE_BUSY');
      if (!isBusy || Date.now() - startedAt > BUSY_MS) throw error;
    } finally {
      sqlite.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
    }
    await sleep(1 + (Date.now() - startedAt) / 100);
    assertOpen(sqlite);
  }
}

/** libsql aborts the whole process when a closed connection is used. */
function assertOpen(sqlite: Sqlite.Database): void {
  if (!sqlite.open) throw new Error('The database is closed');
}

/** Runs one `action` at a time. Each caller waits for one that starts after its call, and shares it with the others. */
function grouped(action: () => Promise<void>): () => Promise<void> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  return () => {
    next ??= last.then(() => {
      next = undefined;
      return action();
    });
    last = next.catch(() => {});
    return next;
  };
}
