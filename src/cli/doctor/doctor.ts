import { type Diagnosis, failed, ok } from '../../base/diagnosis.ts';
import { messageOf, UserError } from '../../base/errors.ts';
import { plural } from '../../base/text.ts';
import { within } from '../../base/waiting.ts';
import { readServerSettings } from '../../config/server.ts';
import { withRunnableAdvice } from '../advice.ts';
import { type GlobalOptions, loadEnvironment, logFor } from '../environment.ts';
import { configureNetwork } from '../network.ts';
import { printJson, printResult } from '../terminal.ts';
import { CHECK_NAMES, type Check, type CheckName, type Installation } from './check.ts';
import { checkGit, checkNode, checkSandbox } from './machine.ts';
import { checkModels } from './models.ts';
import { checkVariables, withDashboard } from './saved.ts';
import { checkGitHub, checkGitLab, checkMcp } from './services.ts';
import { checkQueue, checkStore } from './storage.ts';

/** For a check to stop what it started, and to say which of its parts was slow. */
const GRACE_MS = 3000;
const MAX_TIMEOUT_SECONDS = 86_400;

/** Each with what to look at when it does not finish. */
const CHECKS: Record<CheckName, [Check, suspects: string]> = {
  node: [checkNode, "the machine's load"],
  git: [checkGit, 'the git on the PATH'],
  sandbox: [checkSandbox, 'the bwrap on the PATH'],
  store: [checkStore, 'DATABASE_URL, DAIV_DATA_DIR and the network'],
  queue: [checkQueue, 'REDIS_URL and the network'],
  github: [checkGitHub, 'CODEBASE_GITHUB_URL, HTTPS_PROXY and the rate limit'],
  gitlab: [checkGitLab, 'CODEBASE_GITLAB_URL, HTTPS_PROXY and the rate limit'],
  models: [withDashboard(checkModels), "the providers' addresses and HTTPS_PROXY"],
  mcp: [withDashboard(checkMcp), 'the entries under mcp_servers'],
};

type Result = Diagnosis & { check: CheckName | 'settings' };

interface Options extends GlobalOptions {
  timeout: number;
  json?: boolean;
}

export async function doctor(only: CheckName[], options: Options): Promise<number> {
  const names = CHECK_NAMES.filter((name) => only.length === 0 || only.includes(name));
  const results: Result[] = [];
  for await (const result of examine(names, options)) {
    results.push(result);
    const { status, check, message } = result;
    const columns = `${status.padEnd(8)} ${check.padEnd(9)} `;
    if (!options.json) printResult(columns + message.replaceAll('\n', `\n${' '.repeat(columns.length)}`));
  }
  const count = (status: Diagnosis['status']): number => results.filter((result) => result.status === status).length;
  if (options.json) printJson({ ok: count('failed') === 0, checks: results });
  else printResult(`\n${plural(count('failed'), 'failure')}, ${plural(count('warning'), 'warning')}.`);
  return count('failed') === 0 ? 0 : 1;
}

/** The checks run side by side and are reported in order. */
async function* examine(names: CheckName[], options: Options): AsyncGenerator<Result> {
  let installation: Installation;
  const seconds = Math.min(options.timeout, MAX_TIMEOUT_SECONDS);
  try {
    const environment = loadEnvironment(options);
    await configureNetwork(environment.variables);
    const server = readServerSettings(environment.variables);
    installation = {
      ...environment,
      server,
      log: logFor(environment, 'warn'),
      seconds,
      signal: AbortSignal.timeout(seconds * 1000),
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return yield { check: 'settings', ...failed(`${error.message}\nNothing else is checked until this is corrected.`) };
  }
  const { settingsFile = 'No settings file', envFile, redact } = installation;
  yield { check: 'settings', ...ok(`${settingsFile}; variables from the environment and ${envFile}`) };

  const running = names.map((check) => ({ check, diagnoses: run(check, installation) }));
  for (const diagnosis of await checkVariables(installation)) yield { check: 'settings', ...diagnosis };
  for (const { check, diagnoses } of running) {
    for (const { status, message } of await diagnoses)
      yield { check, status, message: withRunnableAdvice(redact(message)) };
  }
}

async function run(name: CheckName, installation: Installation): Promise<Diagnosis[]> {
  const { seconds } = installation;
  const [check, suspects] = CHECKS[name];
  const late = [failed(`It did not finish in ${seconds} s. Check ${suspects}, or allow more with --timeout.`)];
  try {
    return (await within(seconds * 1000 + GRACE_MS, check(installation))) ?? late;
  } catch (error) {
    if (error instanceof UserError) return [failed(error.message)];
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    return error === installation.signal.reason ? late : [failed(`${cause.replace(/\.$/, '')}. Check ${suspects}.`)];
  }
}
