import { messageOf, UserError } from '../base/errors.ts';
import { readSavedFields } from './database-reader.ts';
import { type Environment, type GlobalOptions, loadEnvironment } from './environment.ts';

/** With the dashboard's settings, where this is a server's installation. Elsewhere it costs one look for a file. */
export async function loadLocalEnvironment(options: GlobalOptions): Promise<Environment> {
  const environment = loadEnvironment(options);
  const { dataDir, envFile, ownVariables, redact, written } = environment;
  // A DATABASE_URL in a developer's shell is most likely their own project's.
  const url = ownVariables.DATABASE_URL?.trim();
  // Going on without them could send code to a model that the operator has moved away from.
  const saved = await readSavedFields({ dataDir, url }).catch((error: unknown) => {
    const place = url ? `DATABASE_URL in ${envFile}` : 'DAIV_DATA_DIR';
    const cause = redact(messageOf(error instanceof AggregateError ? error.errors[0] : error)).replace(/\.$/, '');
    throw new UserError(`Cannot read the dashboard's settings from ${place}: ${cause}. "daiv doctor store" checks it.`);
  });
  if (!saved) return environment;
  const { withSaved } = await import('../config/saved.ts');
  return { ...environment, settings: withSaved(written, saved).settings };
}
