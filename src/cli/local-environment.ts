import { messageOf, UserError } from '../base/errors.ts';
import type { Fields } from '../config/saved.ts';
import { type Environment, type GlobalOptions, hasSqlite, loadEnvironment, logFor } from './environment.ts';

/** With the dashboard's settings, where this is a server's installation. Elsewhere it costs one look for a file. */
export async function loadLocalEnvironment(options: GlobalOptions): Promise<Environment> {
  const environment = loadEnvironment(options);
  // A DATABASE_URL in a developer's shell is most likely their own project's.
  const url = environment.ownVariables.DATABASE_URL?.trim();
  if (!url && !hasSqlite(environment)) return environment;
  const { withSaved } = await import('../config/saved.ts');
  // Going on without them could send code to a model that the operator has moved away from.
  const saved = await readSaved(environment, url).catch((error: unknown) => {
    const place = url ? `DATABASE_URL in ${environment.envFile}` : `${environment.dataDir} (DAIV_DATA_DIR)`;
    const cause = environment.redact(messageOf(error instanceof AggregateError ? error.errors[0] : error));
    throw new UserError(`Cannot read the dashboard's settings from ${place}: ${cause}. "daiv doctor store" checks it.`);
  });
  return { ...environment, settings: withSaved(environment.written, saved).settings };
}

/** The store's own way in would migrate the database, under a server that may be older than this program. */
async function readSaved(environment: Environment, url: string | undefined): Promise<Fields> {
  const { createSavedSettings } = await import('../store/saved-settings.ts');
  const database = url
    ? await (await import('../store/postgres.ts')).openPostgres(url, logFor(environment, 'warn'))
    : await (await import('../store/sqlite.ts')).openSqlite(environment.dataDir);
  try {
    return (await createSavedSettings(database).newerThan(0))?.fields ?? {};
  } catch (error) {
    if ((await database.sql.introspection.getTables()).some(({ name }) => name === 'settings')) throw error;
    return {}; // no server has started on it yet
  } finally {
    await database.sql.destroy();
  }
}
