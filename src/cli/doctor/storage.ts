import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { type Diagnosis, failed, ok, warning } from '../../base/diagnosis.ts';
import { messageOf, UserError } from '../../base/errors.ts';
import { plural } from '../../base/text.ts';
import { type Reader, readDatabase, sqlitePath } from '../database-reader.ts';
import type { Check } from './check.ts';

const GIGABYTE = 2 ** 30;
/** What BullMQ needs. */
const MIN_REDIS = 5;

const MIGRATIONS = Object.keys(import.meta.glob('../../store/migrations/*.ts')).map((file) => basename(file, '.ts'));
const APPLIED = 'kysely_migration';

export const checkStore: Check = async ({ dataDir, server }) => {
  const folder = checkFolder(dataDir);
  if (!server.databaseUrl && existsSync(sqlitePath(dataDir))) assertWritable(sqlitePath(dataDir));
  const check = server.databaseUrl ? checkPostgres : (reader: Reader) => checkSchema('SQLite', reader);
  const database = await readDatabase({ dataDir, url: server.databaseUrl }, check).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    return failed(error.message);
  });
  return [folder, database ?? ok('SQLite: the database will be created at the first start.')];
};

function assertWritable(path: string): void {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw new UserError(`${messageOf(error)}. Give it to the bot's user, or set DAIV_DATA_DIR to another folder.`);
  }
}

function checkFolder(dataDir: string): Diagnosis {
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) throw new UserError(`${nearest} is a file. Set DAIV_DATA_DIR to a folder.`);
  assertWritable(nearest);
  const { bavail, bsize } = statfsSync(nearest);
  const free = `${dataDir} has ${((bavail * bsize) / GIGABYTE).toFixed(1)} GB free.`;
  const verdict = bavail === 0 ? failed : warning;
  return bavail * bsize < GIGABYTE ? verdict(`${free} Make room, or set DAIV_DATA_DIR to a larger disk.`) : ok(free);
}

async function checkPostgres(reader: Reader): Promise<Diagnosis> {
  const [state] = await reader.rows<{ is_replica: boolean; may_create: boolean }>(
    `SELECT current_setting('transaction_read_only') = 'on' AS is_replica,
      has_schema_privilege(current_schema(), 'CREATE') AS may_create`,
  );
  if (state?.is_replica) return failed('PostgreSQL is read-only. Point DATABASE_URL at the primary server.');
  if (!state?.may_create)
    return failed("DATABASE_URL's user may not create tables. Make it the owner of the database.");
  return checkSchema('PostgreSQL', reader);
}

async function checkSchema(product: string, { has, rows }: Reader): Promise<Diagnosis> {
  const applied = (await has(APPLIED)) ? await rows<{ name: string }>(`SELECT name FROM ${APPLIED}`) : [];
  if (applied.some(({ name }) => !MIGRATIONS.includes(name)))
    return failed(`${product}: the database was written by a newer version of daiv. Upgrade this one.`);
  const pending = MIGRATIONS.length - applied.length;
  return ok(
    `${product}: ${pending ? `${plural(pending, 'migration')} will run at the next start` : 'the schema is current'}.`,
  );
}

export const checkQueue: Check = async ({ server: { redisUrl } }) => {
  if (!redisUrl) return [ok('No Redis: a separate worker finds runs by polling the database.')];
  const { Redis } = await import('ioredis');
  const redis = new Redis(redisUrl, { retryStrategy: () => null });
  try {
    // A command would only say that the connection is closed.
    const info = await new Promise<string>((resolve, reject) => redis.on('error', reject).info().then(resolve, reject));
    const [, version = '0'] = /^redis_version:(\S+)/m.exec(info) ?? [];
    if (Number.parseInt(version, 10) < MIN_REDIS)
      return [failed(`Redis ${version} is too old. Use ${MIN_REDIS} or later.`)];
    if (/^role:slave/m.test(info)) return [failed('Redis is a read-only replica. Point REDIS_URL at the primary.')];
    return [ok(`Redis ${version}`)];
  } finally {
    redis.disconnect();
  }
};
