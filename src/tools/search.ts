import { lstatSync } from 'node:fs';
import { once } from '../base/once.ts';
import { outputOf, recordsOf, startProcess } from '../base/process.ts';
import { locate } from '../workspace/confine.ts';
import type { LocalGit } from '../workspace/git.ts';
import type { Shell } from '../workspace/sandbox/types.ts';
import type { SecretFiles } from '../workspace/secret-files.ts';
import type { Target } from './tree.ts';

const TIMEOUT_SECONDS = 30;
const PATHS_PER_PROCESS = 500;

/** Only git's own ignore files count, so that a change cannot hide files from a review with an `.ignore`. */
const FLAGS = '--no-config --hidden --no-ignore-dot --no-ignore-global --no-messages --null --iglob=!.git'.split(' ');

interface Query {
  args: string[];
  terminator: '\n' | '\0';
  scope: Target;
  signal: AbortSignal;
}

/** Ripgrep's output for the files in a scope, in batches. Paths start with `./`, and a file may come twice. */
export type Search = (query: Query) => AsyncGenerator<string[]>;

export function createSearch(root: string, git: LocalGit, shell?: Shell, secrets?: SecretFiles): Search {
  const start = shell?.start ?? startProcess;

  /** Files that were added in spite of `.gitignore`, which ripgrep would pass over. Undefined outside a repository. */
  const trackedButIgnored = once(async (): Promise<string[] | undefined> => {
    const args = ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'];
    const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
    const result = await outputOf(git.start(args, { cwd: root, signal })).catch(() => undefined);
    return result?.code === 0 ? result.stdout.toString().split('\0').filter(Boolean) : undefined;
  });

  /** Ripgrep follows a link, and waits on a pipe, when it is given one by name. */
  function isPlainFile(path: string): boolean {
    const location = locate(root, path);
    if (location.outcome !== 'inside' || location.path !== path) return false;
    try {
      return lstatSync(location.real).isFile();
    } catch {
      return false;
    }
  }

  function excluding(real: string): string[] {
    const location = locate(root, real);
    return location.outcome === 'inside' ? [`--glob=!/${location.path.replace(/[\\*?[\]{}]/g, '\\$&')}`] : [];
  }

  return async function* search({ args, terminator, scope, signal }) {
    const [{ rgPath }, ignored, spared = []] = await Promise.all([
      import('@vscode/ripgrep'),
      trackedButIgnored(),
      secrets?.(),
    ]);
    // Inside a repository this flag would also bring in the .gitignore files above it.
    const flags = [...FLAGS, ...(ignored ? [] : ['--no-require-git']), ...spared.flatMap(excluding)];
    const extra = (ignored ?? []).filter((path) => scope.path === '' || path.startsWith(`${scope.path}/`));
    const groups = [[scope.path]];
    while (extra.length > 0) groups.push(extra.splice(0, PATHS_PER_PROCESS));

    const deadline = Date.now() + TIMEOUT_SECONDS * 1000;
    for (const [index, group] of groups.entries()) {
      const paths = (index === 0 ? group : group.filter(isPlainFile)).map((path) => `./${path}`);
      if (paths.length === 0) continue;
      const child = await start(rgPath, [...flags, ...args, '--', ...paths], { cwd: root, env: {}, signal });
      const timer = setTimeout(child.stop, deadline - Date.now());
      try {
        yield* recordsOf(child, terminator);
      } finally {
        clearTimeout(timer);
      }
      const { code, stderr } = await child.exit;
      if (code === null) throw new Error(`The search did not finish in ${TIMEOUT_SECONDS} seconds. Narrow the path.`);
      // With nothing on standard error, code 2 only means that some file could not be read.
      if (code > 1 && stderr) throw new Error(causeOf(stderr));
    }
  };
}

/** A bad pattern is reported at length, once by each of ripgrep's two engines. */
function causeOf(stderr: string): string {
  const [, fault] = /^error: (.*)/m.exec(stderr) ?? [];
  return fault
    ? `The pattern is not a valid regex: ${fault}. Put \\ before a character that is meant literally.`
    : stderr.trim().replace(/^rg: /, '');
}
