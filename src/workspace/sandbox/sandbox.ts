import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { launch } from './launch.ts';
import { mountArguments } from './mounts.ts';
import { supportsSeccomp } from './seccomp.ts';
import { openShell } from './shell.ts';
import { searchPath, systemMounts } from './system.ts';
import type { Sandbox, SandboxOptions } from './types.ts';

const PROBE_SECONDS = 10;

export type Probe = { outcome: 'ready'; sandbox: Sandbox } | { outcome: 'unavailable'; reason: string };

/** Runs an empty command the way that real ones are run. */
export async function probeSandbox(options: SandboxOptions): Promise<Probe> {
  const { settings, env, log } = options;
  const unavailable = (reason: string): Probe => ({ outcome: 'unavailable', reason });
  if (process.platform !== 'linux' || !supportsSeccomp()) {
    return unavailable('The sandbox needs Linux on x86-64 or arm64. Run daiv in a Linux container or virtual machine.');
  }
  const bwrap = searchPath(env)
    .map((folder) => join(folder, 'bwrap'))
    .find(existsSync);
  if (!bwrap) return unavailable('bubblewrap is not installed. Install it, for example with `apt install bubblewrap`.');

  try {
    const { output, ...ending } = await launch({
      bwrap,
      view: mountArguments(systemMounts(), []),
      command: '',
      limits: { ...settings, seconds: PROBE_SECONDS },
      signal: new AbortController().signal,
    });
    if (ending.outcome === 'stopped') throw new Error(`An empty command reached the limit on ${ending.limit}.`);
    if (ending.code !== 0) throw new Error(`An empty command failed: ${output}`);
  } catch (error) {
    return unavailable(`${messageOf(error)} ${adviceFor(contentOf)}`);
  }
  for (const path of settings.read_only_paths.filter((path) => !existsSync(path))) {
    log.warn({ path }, 'A path in sandbox.read_only_paths does not exist');
  }
  return { outcome: 'ready', sandbox: { open: (root, secrets) => openShell(root, bwrap, options, secrets) } };
}

/** bubblewrap's own message is much the same for every cause, so the cause is read from the machine. */
export function adviceFor(read: (path: string) => string | undefined): string {
  if (read('/proc/sys/user/max_user_namespaces') === '0') {
    return 'User namespaces are off. Turn them on with `sysctl user.max_user_namespaces=15000`.';
  }
  if (read('/proc/sys/kernel/unprivileged_userns_clone') === '0') {
    return 'User namespaces are off. Turn them on with `sysctl kernel.unprivileged_userns_clone=1`.';
  }
  if (read('/.dockerenv') !== undefined || read('/run/.containerenv') !== undefined) {
    return "A container's default profiles forbid the namespaces that it needs. Start the container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`.";
  }
  if (read('/proc/sys/kernel/apparmor_restrict_unprivileged_userns') === '1') {
    return 'AppArmor restricts user namespaces. Give bwrap a profile that allows them, as docs/sandbox.md shows.';
  }
  return 'It needs /bin/bash and the right to make user namespaces. See docs/sandbox.md.';
}

function contentOf(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return undefined;
  }
}
