import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { parse } from 'dotenv';
import { messageOf, UserError } from '../base/errors.ts';
import { createLog, type Log } from '../base/log.ts';
import { type Redact, redactor } from '../base/secrets.ts';
import { UNDECODABLE } from '../base/yaml.ts';
import { mcpSecrets } from '../config/mcp.ts';
import { mergeSettings, readWritten, type Settings, type Written } from '../config/settings.ts';
import { expandHome, type Variables } from '../config/variables.ts';
import { createModels } from '../models/models.ts';
import { postByFetch, postDirectly } from '../models/transport.ts';
import type { Models } from '../models/types.ts';
import { isDirect } from './network.ts';
import { printable } from './terminal.ts';

/** What every command starts from. */
export interface Environment {
  variables: Variables;
  /** Those of the `.env` alone. */
  ownVariables: Variables;
  /** Without what the dashboard has saved, unless it comes from `loadLocalEnvironment`. */
  settings: Settings;
  written: Written;
  /** Undefined when there is none. */
  settingsFile?: string;
  /** Where to tell people to put their keys. */
  envFile: string;
  dataDir: string;
  redact: Redact;
}

export interface GlobalOptions {
  config?: string;
}

/** dotenv ends the value at such a `#`, where a shell and Compose go on. */
const BARE_HASH = /^[ \t]*(?:export +)?(\w+)[ \t]*=(?![ \t]*['"`])[^#\r\n]*(?<![ \t])#/m;

/** Nothing is read from the current directory, which may be a stranger's checkout. */
export function loadEnvironment({ config }: GlobalOptions): Environment {
  const named = config ?? process.env.DAIV_CONFIG;
  const settingsFile = resolve(expandHome(named || '~/.config/daiv/daiv.yml'));
  if (!existsSync(settingsFile)) {
    const misnamed = join(dirname(settingsFile), 'daiv.yaml');
    if (existsSync(misnamed)) throw new UserError(`The settings file is ${settingsFile}. Rename ${misnamed} to that.`);
    // A folder with a `.env` and no settings is a whole set-up. Any other missing file is a slip.
    if (named && (basename(settingsFile) !== 'daiv.yml' || !existsSync(dirname(settingsFile))))
      throw new UserError(`The settings file ${settingsFile} does not exist. Correct --config or DAIV_CONFIG.`);
  }
  const envFile = join(dirname(settingsFile), '.env');
  const ownVariables = readEnvFile(envFile);
  const set = Object.entries(process.env).filter(([, value]) => value);
  const variables: Variables = { ...ownVariables, ...Object.fromEntries(set) };

  const text = readIfPresent(settingsFile);
  const written = readWritten(variables, text === undefined ? undefined : { name: settingsFile, text });
  const settings = mergeSettings(written);
  const dataDir = resolve(expandHome(variables.DAIV_DATA_DIR || '~/.local/share/daiv'));
  return {
    variables,
    ownVariables,
    settings,
    written,
    settingsFile: text === undefined ? undefined : settingsFile,
    envFile,
    dataDir,
    redact: redactor(secretsOf(variables, settings)),
  };
}

function readEnvFile(path: string): Variables {
  const text = readIfPresent(path) ?? '';
  if (text.startsWith(UNDECODABLE)) throw new UserError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const [, cut] = BARE_HASH.exec(text) ?? [];
  if (cut) throw new UserError(`${path}: ${cut} holds a #. Put the value in quotes, or a space before a comment.`);
  return parse(text);
}

function readIfPresent(path: string): string | undefined {
  try {
    return existsSync(path) ? new TextDecoder().decode(readFileSync(path)) : undefined;
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

function secretsOf(variables: Variables, { providers, mcp_servers: servers }: Settings): string[] {
  const values = (pattern: RegExp): string[] =>
    Object.entries(variables).flatMap(([name, value]) => (value && pattern.test(name) ? [value.trim()] : []));
  return [
    ...[...providers.values()].flatMap(({ apiKey }) => apiKey ?? []),
    ...values(/^(CODEBASE_.*(TOKEN|SECRET|PRIVATE_KEY)|TAVILY_API_KEY)$/),
    ...mcpSecrets(servers, variables),
    // With its delimiters, since a password such as "postgres" is also an ordinary word.
    ...values(/^(DATABASE_URL|REDIS_URL|HTTPS?_PROXY)$/i).flatMap((url) => /\/\/[^/@]*:[^/]+@/.exec(url) ?? []),
  ];
}

/** A command that keeps running logs at `info`, with times. */
export function logFor(
  { variables, redact }: Environment,
  defaultLevel: 'info' | 'warn',
  write = (line: string): void => void process.stderr.write(line),
): Log {
  const level = variables.DAIV_LOG_LEVEL?.toLowerCase() || defaultLevel;
  const format = variables.DAIV_LOG_FORMAT?.toLowerCase() || 'text';
  if (!['debug', 'info', 'warn', 'error'].includes(level))
    throw new UserError('DAIV_LOG_LEVEL is not valid: use debug, info, warn or error.');
  if (format !== 'json' && format !== 'text') throw new UserError('DAIV_LOG_FORMAT is not valid: use text or json.');
  return createLog({ level, format, timed: defaultLevel === 'info', redact, write: (line) => write(printable(line)) });
}

export function modelsFor({ settings: { providers, models }, variables }: Environment, log: Log): Models {
  return createModels({
    providers,
    prices: models.prices,
    timeoutSeconds: models.request_timeout_seconds,
    maxRetries: models.max_retries,
    transport: isDirect(variables) ? postDirectly : postByFetch,
    log,
  });
}
