import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UserError } from '../base/errors.ts';
import type { Fields } from '../config/saved.ts';

const CONNECT_MS = 10_000;

interface Place {
  dataDir: string;
  url: string | undefined;
}

/** Asks the database as it is. The store's own way in would create it, or migrate it under an older server. */
export interface Reader {
  rows<Row>(sql: string): Promise<Row[]>;
  has(table: string): Promise<boolean>;
}

export const sqlitePath = (dataDir: string): string => join(dataDir, 'daiv.db');

/** Undefined when there is no SQLite file yet. */
export async function readDatabase<Result>(
  { dataDir, url }: Place,
  read: (reader: Reader) => Promise<Result>,
): Promise<Result | undefined> {
  if (url) return readPostgres(url, read);
  return existsSync(sqlitePath(dataDir)) ? readSqlite(sqlitePath(dataDir), read) : undefined;
}

/** What the dashboard has saved. Undefined when no server has started on the database, or nothing was ever saved. */
export function readSavedFields(place: Place): Promise<Fields | undefined> {
  return readDatabase(place, async ({ has, rows }) => {
    if (!(await has('settings'))) return undefined;
    const [latest] = await rows<{ fields: string }>('SELECT fields FROM settings ORDER BY version DESC LIMIT 1');
    return latest && JSON.parse(latest.fields);
  });
}

async function readSqlite<Result>(path: string, read: (reader: Reader) => Promise<Result>): Promise<Result> {
  const { default: Sqlite } = await import('libsql');
  const database = new Sqlite(path, { timeout: 2000 });
  try {
    database.exec('PRAGMA query_only = ON');
    return await read({
      rows: async <Row>(sql: string) => database.prepare(sql).all() as Row[],
      has: async (table) => database.prepare('SELECT name FROM sqlite_master').pluck().all().includes(table),
    });
  } catch (error) {
    throw new UserError(
      `Cannot read ${path} (${messageOf(error)}). If it is damaged, restore it: see docs/deployment.md.`,
    );
  } finally {
    database.close();
  }
}

async function readPostgres<Result>(url: string, read: (reader: Reader) => Promise<Result>): Promise<Result> {
  const { default: pg } = await import('pg');
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: CONNECT_MS }).on('error', () => {});
  try {
    await client.connect();
    return await read({
      rows: async (sql) => (await client.query(sql)).rows,
      has: async (table) => (await client.query('SELECT to_regclass($1) AS id', [table])).rows[0].id !== null,
    });
  } finally {
    await client.end();
  }
}
