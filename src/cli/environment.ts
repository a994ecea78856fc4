import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf, UserError } from '../base/errors.ts';
import { createLog, type Log } from '../base/log.ts';
import { type Redact, redactor } from '../base/secrets.ts';
import { readEnvFile } from '../config/env-file.ts';
import { mcpSecrets } from '../config/mcp.ts';
import { mergeSettings, readWritten, type Settings, type Written } from '../config/settings.ts';
import { expandHome, type Variables } from '../config/variables.ts';
import { createModels } from '../models/models.ts';
import { postByFetch, postDirectly } from '../models/transport.ts';
import type { Models } from '../models/types.ts';
import { withRunnableAdvice } from './advice.ts';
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

/** Nothing is read from the current directory, which may be a stranger's checkout. */
export function loadEnvironment({ config }: GlobalOptions): Environment {
  const settingsFile = findSettingsFile(config ?? process.env.DAIV_CONFIG);
  const envFile = join(dirname(settingsFile), '.env');
  const ownVariables = readEnvFile(envFile, readIfPresent(envFile) ?? '');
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

function findSettingsFile(named: string | undefined): string {
  const path = resolve(expandHome(named || '~/.config/daiv/daiv.yml'));
  const refuse = (fault: string): UserError => new UserError(`${path} ${fault}. Correct --config or DAIV_CONFIG.`);
  if (basename(path) === '.env')
    throw refuse(`is not the settings file. It is read when you name ${join(dirname(path), 'daiv.yml')}`);
  if (existsSync(path)) {
    if (statSync(path).isDirectory()) throw refuse(`is a folder. Name the file, as ${join(path, 'daiv.yml')}`);
    return path;
  }
  const misnamed = join(dirname(path), 'daiv.yaml');
  if (existsSync(misnamed)) throw new UserError(`The settings file is ${path}. Rename ${misnamed} to that.`);
  // A folder with a `.env` and no settings is a whole set-up. Any other missing file is a slip.
  if (named && (basename(path) !== 'daiv.yml' || !existsSync(dirname(path)))) throw refuse('does not exist');
  return path;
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
  return createLog({
    level,
    format,
    timed: defaultLevel === 'info',
    redact,
    write: (line) => write(printable(withRunnableAdvice(line))),
  });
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
