import { type Migration, Migrator } from 'kysely';
import { UserError } from '../base/errors.ts';
import runs from './migrations/0001-runs.ts';
import keys from './migrations/0002-keys.ts';
import devices from './migrations/0003-devices.ts';
import dashboard from './migrations/0004-dashboard.ts';
import urgentRuns from './migrations/0005-urgent-runs.ts';
import type { Database } from './schema.ts';

/** Released migrations never change: add another. */
const MIGRATIONS: Record<string, (dialect: Database['dialect']) => Migration> = {
  '0001-runs': runs,
  '0002-keys': keys,
  '0003-devices': devices,
  '0004-dashboard': dashboard,
  '0005-urgent-runs': urgentRuns,
};

export async function migrate({ sql, dialect }: Database): Promise<void> {
  const migrations = Object.entries(MIGRATIONS).map(([name, migration]) => [name, migration(dialect)]);
  const migrator = new Migrator({ db: sql, provider: { getMigrations: async () => Object.fromEntries(migrations) } });
  const { error } = await migrator.migrateToLatest();
  if (error instanceof Error && error.message.startsWith('corrupted migrations')) {
    throw new UserError('it was written by a newer version of daiv. Upgrade this one');
  }
  if (error) throw error;
}
