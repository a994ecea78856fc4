import { createAppAuth } from '@octokit/auth-app';
import type { Octokit } from '@octokit/rest';
import { z } from 'zod';
import { UserError } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { once } from '../../base/once.ts';
import type { GitHubSettings } from '../../config/platforms.ts';
import { retrying } from '../http.ts';
import { readAnswer } from '../payload.ts';
import type { Repository, User } from '../types.ts';
import { type Client, type Connect, type Credential, connector, dataOf } from './client.ts';
import { account } from './shapes.ts';

/** A token with less time left is replaced, so that a long fetch does not outlive it. */
const MIN_TOKEN_LIFE_MS = 10 * 60_000;

/** The bot's way into one repository. */
export type Access = Client & Pick<Credential, 'token'>;

/** A web address gives only the path. */
type Target = Pick<Repository, 'path'> & Partial<Repository>;

export interface Auth {
  self(): Promise<User>;
  access(repository: Target): Access;
  /** Undefined under a token. */
  installationOf(path: string): Promise<number | undefined>;
}

export function createAuth(settings: GitHubSettings, log: Log): Auth {
  const { auth } = settings;
  if (auth.kind === 'app') return appAuth({ ...settings, auth }, log);
  const token = async (): Promise<string> => auth.token;
  const client = connector(settings, 'token', log)({ token });
  return {
    self: () => readAnswer(account, dataOf(client.octokit.users.getAuthenticated())),
    access: () => ({ ...client, token }),
    installationOf: async () => undefined,
  };
}

const installation = z.object({ id: z.number(), suspended_at: z.string().nullish() });
const minted = z.object({ token: z.string(), expires_at: z.coerce.date() });

type Scope = { repository_ids: number[] } | { repositories: string[] } | { permissions: { metadata: 'read' } };

export interface AppSettings {
  url: string;
  auth: { appId: string; privateKey: string };
}

/** Calls as the App itself. Each such client waits out rate limits by itself. */
export function appClient({ url, auth: { appId, privateKey } }: AppSettings, log: Log): Octokit {
  const sign = createAppAuth({ appId, privateKey });
  const token = async (): Promise<string> => (await sign({ type: 'app' })).token;
  return connector({ url }, 'app', log)({ token }).octokit;
}

function appAuth(settings: AppSettings, log: Log): Auth {
  const app = appClient(settings, log);
  // Each owner has an installation, and a rate limit, of its own.
  const owners = new Map<string, Connect>();
  const repositories = new Map<string, Access>();

  function installationToken(installationId: () => Promise<number>, scope: Scope): Credential {
    const mint = async (): Promise<z.infer<typeof minted>> => {
      const request = { installation_id: await installationId(), ...scope };
      return retrying(() => readAnswer(minted, dataOf(app.apps.createInstallationAccessToken(request))));
    };
    let current = once(mint);
    const renew = (): ReturnType<typeof mint> => {
      current = once(mint);
      return current();
    };
    return {
      renew,
      async token() {
        const seen = current;
        const { token, expires_at } = await seen();
        if (expires_at.getTime() - Date.now() > MIN_TOKEN_LIFE_MS) return token;
        return (await (seen === current ? renew() : current())).token;
      },
    };
  }

  async function anyInstallation(): Promise<number> {
    const all = await readAnswer(z.array(installation), dataOf(app.apps.listInstallations({ per_page: 100 })));
    const active = all.find(({ suspended_at }) => !suspended_at);
    if (!active) throw new UserError('The GitHub App is not installed anywhere. Choose "Install App" in its settings.');
    return active.id;
  }

  async function installationOf(path: string): Promise<number> {
    const [owner = '', repo = ''] = path.split('/');
    return (await readAnswer(installation, dataOf(app.apps.getRepoInstallation({ owner, repo })))).id;
  }

  function openAccess({ id, path, installationId }: Target): Access {
    const [owner = '', repo = ''] = path.split('/');
    // A repository's own webhook, unlike the App's, does not name the installation.
    const findInstallation = async (): Promise<number> => installationId ?? installationOf(path);
    const credential = installationToken(findInstallation, id ? { repository_ids: [id] } : { repositories: [repo] });
    const connect = cached(owners, owner, () => connector(settings, 'installation', log));
    return { ...connect(credential), token: credential.token };
  }

  return {
    // An App comments as a user whose id differs from its own, and only an installation may look that user up.
    async self() {
      const { slug } = await readAnswer(z.object({ slug: z.string() }), dataOf(app.apps.getAuthenticated()));
      const credential = installationToken(anyInstallation, { permissions: { metadata: 'read' } });
      const { users } = connector(settings, 'installation', log)(credential).octokit;
      return readAnswer(account, dataOf(users.getByUsername({ username: `${slug}[bot]` })));
    },
    installationOf,
    access: (repository) =>
      cached(repositories, `${repository.installationId} ${repository.id} ${repository.path}`, () =>
        openAccess(repository),
      ),
  };
}

function cached<T>(cache: Map<string, T>, key: string, create: () => T): T {
  const value = cache.get(key) ?? create();
  cache.set(key, value);
  return value;
}
