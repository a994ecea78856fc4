import { warning } from '../../base/diagnosis.ts';
import { within } from '../../base/waiting.ts';
import { type Fields, withSaved } from '../../config/saved.ts';
import type { Settings } from '../../config/settings.ts';
import { unknownVariables } from '../../config/unknown-variables.ts';
import type { Check, Installation } from './check.ts';
import { type Reader, readDatabase } from './database.ts';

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
  const reading = readDatabase(installation, latestFields).then((fields) => fields ?? {});
  // A database that never answers must leave the check time of its own.
  const fields = await within(installation.seconds * 500, reading).catch(() => undefined);
  return fields && withSaved(installation.written, fields).settings;
}

async function latestFields({ has, rows }: Reader): Promise<Fields | undefined> {
  if (!(await has('settings'))) return undefined;
  const [latest] = await rows<{ fields: string }>('SELECT fields FROM settings ORDER BY version DESC LIMIT 1');
  return latest && JSON.parse(latest.fields);
}
