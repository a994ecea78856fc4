import { statSync } from 'node:fs';
import { join } from 'node:path';
import { once } from '../base/once.ts';
import { askIn, type LocalOptions } from './local-change.ts';
import { realPathOf } from './sandbox/mounts.ts';

const IGNORED = 'ls-files -z --others --ignored --exclude-standard --directory'.split(' ');
const ENV_FILE = /(^|\/)\.env(rc|\.[^/]+)?$/;

/** Real paths. They are looked up at the first call, so a file that the agent makes later stays its own. */
export type SecretFiles = () => Promise<string[]>;

/** What must not go from a user's own checkout to a model: the bot's `.env`, and those that the project keeps out of git. */
export function secretFiles(checkout: LocalOptions, ownEnvFile: string): SecretFiles {
  return once(async () => {
    const names = (await askIn(checkout)(IGNORED)).split('\0');
    return [ownEnvFile, ...names.filter((name) => ENV_FILE.test(name)).map((name) => join(checkout.dir, name))]
      .flatMap((path) => realPathOf(path) ?? [])
      .filter((path) => statSync(path).isFile());
  });
}
