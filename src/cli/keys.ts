import { existsSync } from 'node:fs';
import { UserError } from '../base/errors.ts';
import { readServerSettings, type ServerSettings } from '../config/server.ts';
import { addressOf, signInLink } from '../server/site.ts';
import type { Key } from '../store/keys.ts';
import { openStore, type Store } from '../store/store.ts';
import { sqlitePath } from './database-reader.ts';
import { type GlobalOptions, loadEnvironment, logFor } from './environment.ts';
import { table } from './table.ts';
import { printJson, printResult } from './terminal.ts';

interface CreateOptions extends GlobalOptions {
  device?: boolean;
  dashboard?: boolean;
  repositories?: string[];
}

export function createKey(name: string, { device, dashboard, repositories, ...options }: CreateOptions): Promise<void> {
  const kind = device ? 'device' : dashboard ? 'dashboard' : 'api';
  return withStore(options, async (store, { externalUrl, host, port }, newlyMadeIn) => {
    printResult(await store.keys.create({ name, kind, repositories }));
    // Keys can be made before the first start, but one in the wrong database would only ever be refused.
    if (newlyMadeIn)
      process.stderr.write(
        `It is in a new database in ${newlyMadeIn}. If the server has another, give its --config.\n`,
      );
    if (!dashboard) return;
    const link = await signInLink(store, name, externalUrl ?? addressOf(host, port));
    process.stderr.write(
      `\nTo sign in now, open this link. It works once, within an hour:\n\n  ${link}\n\n` +
        "To sign in later, keep the key above, and paste it into the dashboard's sign-in page.\n",
    );
  });
}

export function listKeys(options: GlobalOptions & { json?: boolean }): Promise<void> {
  return withStore(options, async ({ keys }) => {
    const all = (await keys.list()).map(toJson);
    if (options.json) return printJson(all);
    if (all.length === 0) return printResult('There are no keys. "daiv keys create NAME" makes one.');
    const rows = all.map(({ name, kind, createdAt, lastUsedAt, repositories }) => [
      name,
      kind,
      createdAt,
      lastUsedAt ?? 'never',
      repositories?.join(', ') ?? '',
    ]);
    printResult(table([['NAME', 'KIND', 'CREATED', 'LAST USED', 'ONLY REPOSITORIES'], ...rows]));
  });
}

export function revokeKey(name: string, options: GlobalOptions): Promise<void> {
  return withStore(options, async ({ keys }) => {
    if (!(await keys.revoke(name))) throw new UserError(`There is no key called ${name}. "daiv keys list" shows them.`);
    process.stderr.write(`Revoked ${name}.\n`);
  });
}

async function withStore(
  options: GlobalOptions,
  use: (store: Store, server: ServerSettings, newlyMadeIn?: string) => Promise<void>,
): Promise<void> {
  const environment = loadEnvironment(options);
  const server = readServerSettings(environment.variables);
  const { dataDir } = environment;
  const isNew = !server.databaseUrl && !existsSync(sqlitePath(dataDir));
  const store = await openStore({ dataDir, url: server.databaseUrl, log: logFor(environment, 'warn') });
  await use(store, server, isNew ? dataDir : undefined).finally(store.close);
}

interface Shown extends Pick<Key, 'name' | 'kind'> {
  repositories: string[] | null;
  createdAt: string;
  lastUsedAt: string | null;
}

function toJson({ name, kind, repositories, createdAt, lastUsedAt }: Key): Shown {
  const time = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');
  return {
    name,
    kind,
    repositories: repositories ?? null,
    createdAt: time(createdAt),
    lastUsedAt: lastUsedAt ? time(lastUsedAt) : null,
  };
}
