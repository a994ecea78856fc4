import type { Log } from '../../base/log.ts';
import { once } from '../../base/once.ts';
import type { Redact } from '../../base/secrets.ts';
import type { GitHubSettings } from '../../config/platforms.ts';
import type { Forge } from '../types.ts';
import { appClient, createAuth } from './auth.ts';
import { findRepository, findRequest } from './find.ts';
import { recoverDeliveries } from './recover.ts';
import { openRepository } from './repository.ts';
import { receiveGitHub } from './webhook.ts';

export function createGitHub(settings: GitHubSettings, { log, redact }: { log: Log; redact: Redact }): Forge {
  const auth = createAuth(settings, log);
  const self = once(auth.self);
  const appId = settings.auth.kind === 'app' ? settings.auth.appId : undefined;
  // A client of its own, so that a rate limit on redeliveries holds up no run's token.
  const app = settings.auth.kind === 'app' ? appClient({ ...settings, auth: settings.auth }, log) : undefined;
  return {
    ...(app && { recover: (since) => recoverDeliveries(app, since, log) }),
    platform: 'github',
    receive: (headers, body) => receiveGitHub(settings.webhookSecret, headers, body, appId),
    self,
    async committer() {
      const { id, username, isBot } = await self();
      const name = isBot ? `${username}[bot]` : username;
      return { name, email: `${id}+${name}@users.noreply.${new URL(settings.url).hostname}` };
    },
    findRepository: (path) => findRepository(auth, path),
    findRequest: (url) => findRequest(auth, settings.url, url),
    open: (repository) => openRepository(repository, { ...auth.access(repository), url: settings.url, self, redact }),
  };
}
