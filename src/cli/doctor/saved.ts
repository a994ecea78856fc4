import { warning } from '../../base/diagnosis.ts';
import { within } from '../../base/waiting.ts';
import { withSaved } from '../../config/saved.ts';
import type { Settings } from '../../config/settings.ts';
import { unknownVariables } from '../../config/unknown-variables.ts';
import { readSavedFields } from '../database-reader.ts';
import type { Check, Installation } from './check.ts';

const UNREAD =
  'What the dashboard has saved is not checked, since the database cannot be read. Run "daiv doctor store".';

/** Gives a check the settings that runs get, which include those saved in the dashboard. */
export function withDashboard(check: Check): Check {
  return async (installation) => {
    const settings = await currentSettings(installation);
    return settings ? check({ ...installation, settings }) : [warning(UNREAD), ...(await check(installation))];
  };
}

/** The dashboard's settings can name variables too, but most installations give no cause to read them. */
export const checkVariables: Check = async (installation) => {
  const { variables, settings } = installation;
  if (unknownVariables(variables, settings).length === 0) return [];
  return unknownVariables(variables, (await currentSettings(installation)) ?? settings).map(warning);
};

/** Undefined when the database cannot be read. */
async function currentSettings(installation: Installation): Promise<Settings | undefined> {
  const { dataDir, server } = installation;
  const reading = readSavedFields({ dataDir, url: server.databaseUrl }).then((fields) => fields ?? {});
  // A database that never answers must leave the check time of its own.
  const fields = await within(installation.seconds * 500, reading).catch(() => undefined);
  return fields && withSaved(installation.written, fields).settings;
}
