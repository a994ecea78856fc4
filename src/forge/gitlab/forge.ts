import { z } from 'zod';
import type { Log } from '../../base/log.ts';
import { once } from '../../base/once.ts';
import type { Redact } from '../../base/secrets.ts';
import type { GitLabSettings } from '../../config/platforms.ts';
import { readAnswer } from '../payload.ts';
import type { Forge, User } from '../types.ts';
import { connect } from './client.ts';
import { findRepository, findRequest } from './find.ts';
import { createProfiles } from './profiles.ts';
import { openProject } from './project.ts';
import { account } from './shapes.ts';
import { receiveGitLab } from './webhook.ts';

const committer = z
  .object({ name: z.string(), commit_email: z.string() })
  .transform(({ name, commit_email }) => ({ name, email: commit_email }));

export function createGitLab(settings: GitLabSettings, { log, redact }: { log: Log; redact: Redact }): Forge {
  const client = connect(settings, log);
  const { api } = client;
  const ownProfile = once(() => api.Users.showCurrentUser());
  const self = (): Promise<User> => readAnswer(account, ownProfile());
  const profile = createProfiles(api);
  return {
    platform: 'gitlab',
    receive: (headers, body) => receiveGitLab(settings.webhookSecret, headers, body),
    self,
    committer: () => readAnswer(committer, ownProfile()),
    findRepository: (path) => findRepository(api, path),
    findRequest: (url) => findRequest(api, settings.url, url),
    open: (repository) => openProject(repository, { ...client, settings, self, profile, redact }),
  };
}
