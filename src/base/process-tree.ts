import { execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const GRACE_MS = 2000;
const POLL_MS = 25;

export interface ProcessTree {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** How the program itself ended, whatever it left running. Rejects when it cannot start. */
  exit: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  /** Resolves once the program and all that it started are gone. */
  end(): Promise<void>;
}

interface Running {
  pid: number;
  parent: number;
  group: number;
  carries(mark: string): boolean;
}

/**
 * Starts someone else's program, whose children may leave its process group and outlive their parents. Each inherits a
 * mark in its environment, by which it is still found.
 */
export function startTree(
  command: string,
  args: string[],
  options: { env: NodeJS.ProcessEnv; cwd: string },
): ProcessTree {
  const { env, cwd } = options;
  if (!existsSync(cwd)) throw new Error(`the folder ${cwd} does not exist`);
  const mark = `DAIV_TREE_${randomBytes(12).toString('hex')}`;
  const child = spawn(command, args, { env: { ...env, [mark]: '1' }, cwd, detached: true });
  const exit: ProcessTree['exit'] = new Promise((resolve, reject) => {
    child.on('exit', (code, signal) => resolve({ code, signal }));
    child.on('error', (error: NodeJS.ErrnoException) =>
      reject(error.code === 'ENOENT' ? new Error(`the program "${command}" was not found`) : error),
    );
  });
  exit.catch(() => {});
  child.stdin.on('error', () => {});

  let ended: Promise<void> | undefined;
  const end = (): Promise<void> => (ended ??= child.pid ? endTree(child.pid, mark) : Promise.resolve());
  // At once, before the system can give its number to another process.
  child.on('exit', end);
  return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exit, end };
}

async function endTree(root: number, mark: string): Promise<void> {
  const started = Date.now();
  let members = new Set<number>();
  while (Date.now() - started < 2 * GRACE_MS) {
    const known = members;
    members = withDescendants(
      await running().catch(() => wholeGroup(root)),
      (each) => each.group === root || known.has(each.pid) || each.carries(mark),
    );
    if (members.size === 0) return;
    for (const pid of members) {
      try {
        if (Date.now() - started > GRACE_MS) process.kill(pid, 'SIGKILL');
        else if (!known.has(pid)) process.kill(pid, 'SIGTERM');
      } catch {
        // It has just ended.
      }
    }
    await sleep(POLL_MS);
  }
}

function withDescendants(all: Running[], belongs: (each: Running) => boolean): Set<number> {
  const members = new Set(all.filter(belongs).map(({ pid }) => pid));
  // A set's iterator also visits what is added on the way.
  for (const member of members) for (const { pid, parent } of all) if (parent === member) members.add(pid);
  return members;
}

/** For when processes cannot be listed, as in a macOS sandbox, which refuses `ps`. A negative id signals a group. */
function wholeGroup(group: number): Running[] {
  try {
    process.kill(-group, 0);
    return [{ pid: -group, parent: 0, group, carries: () => false }];
  } catch {
    return [];
  }
}

/** Containers have no `ps`, and macOS has no `/proc`. */
async function running(): Promise<Running[]> {
  if (process.platform === 'linux') return readdirSync('/proc').flatMap(fromProc);
  const { stdout } = await promisify(execFile)('/bin/ps', ['-AEww', '-o', 'pid=,ppid=,pgid=,command='], {
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) (.*)$/gm)].map(([, pid, parent, group, rest = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    carries: (mark) => rest.includes(`${mark}=`),
  }));
}

function fromProc(pid: string): Running[] {
  const read = (file: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'latin1');
    } catch {
      // It has just ended, or is another user's.
      return '';
    }
  };
  const stat = /^\d+$/.test(pid) ? read('stat') : '';
  const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!state || state === 'Z') return [];
  const carries = (mark: string): boolean => read('environ').includes(`${mark}=`);
  return [{ pid: Number(pid), parent: Number(parent), group: Number(group), carries }];
}
