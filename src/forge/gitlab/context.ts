import type { Redact } from '../../base/secrets.ts';
import type { GitLabSettings } from '../../config/platforms.ts';
import type { Repository, User } from '../types.ts';
import type { Client } from './client.ts';
import type { Profile } from './profiles.ts';

export interface Context extends Client {
  settings: GitLabSettings;
  self(): Promise<User>;
  profile: Profile;
  redact: Redact;
}

/** A project, and the bot's way into it. */
export interface Bound extends Context {
  repository: Repository;
  projectUrl: string;
}
