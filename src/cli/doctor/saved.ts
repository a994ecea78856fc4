import { warning } from '../../base/diagnosis.ts';
import { within } from '../../base/waiting.ts';
import { type Fields, withSaved } from '../../config/saved.ts';
import type { Check } from './check.ts';
import { type Reader, readDatabase } from './database.ts';

const UNREAD =
  'What the dashboard has saved is not checked, since the database cannot be read. Run "daiv doctor store".';

/** Gives a check the settings that runs get, which include those saved in the dashboard. */
export function withDashboard(check: Check): Check {
  return async (installation) => {
    const reading = readDatabase(installation, latestFields).then((fields) => fields ?? {});
    // A database that never answers must leave the check time of its own.
    const fields = await within(installation.seconds * 500, reading).catch(() => undefined);
    const { settings } = withSaved(installation.written, fields ?? {});
    return [...(fields ? [] : [warning(UNREAD)]), ...(await check({ ...installation, settings }))];
  };
}

async function latestFields({ has, rows }: Reader): Promise<Fields | undefined> {
  if (!(await has('settings'))) return undefined;
  const [latest] = await rows<{ fields: string }>('SELECT fields FROM settings ORDER BY version DESC LIMIT 1');
  return latest && JSON.parse(latest.fields);
}
