import { devNull } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../base/errors.ts';
import { passFence } from '../base/fence.ts';
import { type Child, type Exit, outputOf, type ProcessOptions, startProcess } from '../base/process.ts';
import { explainTransfer, type Remote, remoteEnv, writeCaBundle } from './remote.ts';

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';

const OS_VARIABLES = ['PATH', 'TMPDIR', 'DEVELOPER_DIR'];
const USER_VARIABLES = ['HOME', 'XDG_CONFIG_HOME', 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_SYSTEM', 'GIT_CONFIG_NOSYSTEM'];

/** Given on the command line, which outranks any repository's own configuration. */
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  'core.fsmonitor=false',
  'credential.helper=',
  'submodule.recurse=false',
  'http.followRedirects=false',
].flatMap((setting) => ['-c', setting]);

/** Any transfer is safe to repeat: a push that had arrived after all changes nothing. */
const RETRY_DELAYS_MS = [500, 2000];
const MAY_PASS = /(error:|HTTP) (429|5\d\d)\b|Empty reply from server|Connection reset/;

export interface GitSettings {
  /** Only the search path and the proxy variables are taken from it. */
  env: NodeJS.ProcessEnv;
  /** Certificate authorities to trust besides the usual ones. */
  caFile?: string;
  dataDir: string;
  /** How long a transfer may stand still. */
  stallSeconds?: number;
}

/** `env` adds to the isolated environment. */
export type GitOptions = Partial<ProcessOptions> & { input?: Buffer | string };

interface TransferOptions extends GitOptions {
  /** Output that is the remote's answer and no failure, whatever the exit code. */
  answer?: RegExp;
}

/** Git with no hooks, no prompts, no network and none of the machine's or the user's configuration. */
export interface LocalGit {
  start(args: string[], options?: GitOptions): Child;
  /** The output of a command that must succeed. */
  run(args: string[], options?: GitOptions): Promise<Buffer>;
}

export interface Git extends LocalGit {
  /** Runs a command that talks to `remote`. A failure is a `UserError` that ends with git's own words. */
  transfer(args: string[], remote: Remote, options?: TransferOptions): Promise<{ stdout: string; stderr: string }>;
}

export function localGit(env: NodeJS.ProcessEnv): LocalGit {
  const isolated = {
    ...Object.fromEntries(OS_VARIABLES.map((name) => [name, env[name]])),
    // Without a home, curl would look the user's up and read its .netrc.
    HOME: devNull,
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: devNull,
    GIT_ATTR_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_LITERAL_PATHSPECS: '1',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_ALLOW_PROTOCOL: '',
    // What new repositories are made with, should git's defaults change.
    GIT_DEFAULT_HASH: 'sha1',
    GIT_DEFAULT_REF_FORMAT: 'files',
  };

  function start(args: string[], options: GitOptions = {}): Child {
    const child = startProcess('git', [...SETTINGS, ...args], { ...options, env: { ...isolated, ...options.env } });
    const exit = child.exit.catch((error) => {
      if (error?.code !== 'ENOENT') throw error;
      throw new UserError('git was not found. Install git 2.35 or later and put it on the PATH.');
    });
    exit.catch(() => {});
    if (options.input) child.stdin.write(options.input);
    return { ...child, exit };
  }

  return {
    start,
    async run(args, options) {
      const result = await outputOf(start(args, options));
      assertSuccess(result);
      return result.stdout;
    },
  };
}

export function createGit({ env, caFile, dataDir, stallSeconds = 60 }: GitSettings): Git {
  const git = localGit(env);
  let caBundle: string | undefined;
  return {
    ...git,
    async transfer(args, remote, options = {}) {
      if (caFile) caBundle ??= await writeCaBundle(caFile, dataDir);
      const network = remoteEnv(remote, { env, caBundle, stallSeconds });
      for (let failures = 0; ; failures++) {
        if (args.includes('push')) await passFence();
        const result = await outputOf(git.start(args, { ...options, env: { ...options.env, ...network } }));
        const stdout = result.stdout.toString();
        if (result.code === 0 || options.answer?.test(stdout)) return { stdout, stderr: result.stderr };
        const delay = RETRY_DELAYS_MS[failures];
        if (delay === undefined || !MAY_PASS.test(result.stderr)) throw explainTransfer(remote, result.stderr);
        await sleep(delay);
      }
    },
  };
}

export function assertSuccess({ code, stderr }: Exit): void {
  if (code !== 0) throw new Error(`git failed: ${stderr.trim() || `exit code ${code}`}`);
}

/** Commit ids come from webhooks too, and anything else could be read as an option or a revision expression. */
export function commitId(text: string): string {
  if (!/^[0-9a-f]{40}$/.test(text)) throw new Error(`${JSON.stringify(text)} is not a full commit id.`);
  return text;
}

/** The variables that make one command read the user's and the machine's configuration after all. */
export function asUser(host: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(USER_VARIABLES.map((name) => [name, host[name]]));
}
