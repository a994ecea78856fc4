import { realpath } from 'node:fs/promises';
import { messageOf } from '../../base/errors.ts';
import { startProcess } from '../../base/process.ts';
import type { SecretFiles } from '../secret-files.ts';
import { launch } from './launch.ts';
import { type Layout, layOut } from './layout.ts';
import { removeFolder } from './planted.ts';
import { createScratch } from './scratch.ts';
import type { CommandResult, SandboxOptions, Shell } from './types.ts';

export function openShell(root: string, bwrap: string, options: SandboxOptions, secrets?: SecretFiles): Shell {
  const { settings, env, log } = options;
  const closing = new AbortController();
  /** Commands, and the programs that `start` ran outside the sandbox because there had been no command yet. */
  const [commands, unconfined] = [new Set<Promise<unknown>>(), new Set<Promise<unknown>>()];
  let scratch: string | undefined;
  let prepared: Promise<Layout & { cwd: string }> | undefined;
  let running = 0;
  let swept: Promise<unknown> = Promise.resolve();

  async function prepare(): Promise<Layout & { cwd: string }> {
    await Promise.allSettled(unconfined);
    const cwd = await realpath(root);
    const hidden = [...options.hidden, ...((await secrets?.()) ?? [])];
    scratch = await createScratch();
    return { cwd, ...(await layOut(cwd, scratch, { ...options, hidden })) };
  }

  async function run(command: string, seconds: number, signal: AbortSignal): Promise<CommandResult> {
    signal.throwIfAborted();
    prepared ??= prepare();
    const { cwd, mounts, variables, sweep } = await prepared;
    const proxy = settings.allowed_hosts.length > 0 ? (await import('./proxy.ts')).openProxy(settings, env) : undefined;
    const exported = Object.entries({ ...variables, ...proxy?.variables, ...settings.env });
    const view = [...mounts, '--chdir', cwd, ...exported.flatMap((pair) => ['--setenv', ...pair])];

    running++;
    const launched = swept.then(() =>
      launch({ bwrap, view, command, limits: { ...settings, seconds }, doors: proxy, signal }),
    );
    await Promise.allSettled([launched]);
    const refusals = proxy?.close() ?? [];
    if (refusals.length > 0) log.info({ refusals }, 'A command could not connect');
    // The last command to end sweeps, and new ones wait, so nothing moves under the sweep.
    const sweeping = --running === 0 ? sweep() : Promise.resolve([]);
    if (running === 0) swept = sweeping.catch(() => {});
    const disarmed = await sweeping;
    return { ...(await launched), refusals, disarmed };
  }

  return {
    settings,
    run(command, { seconds, signal }) {
      return tracked(commands, run(command, seconds, AbortSignal.any([signal, closing.signal])));
    },
    async start(program, args, processOptions) {
      const layout = prepared && (await prepared.catch(() => undefined));
      if (!layout) {
        const child = startProcess(program, args, processOptions);
        void tracked(unconfined, child.exit);
        return child;
      }
      const { cwd, mounts } = layout;
      const inside = '/sandbox/program';
      const view = ['--ro-bind', program, inside, ...mounts, '--chdir', cwd];
      return startProcess(bwrap, ['--unshare-all', '--die-with-parent', ...view, inside, ...args], processOptions);
    },
    async close() {
      closing.abort(new Error('The run is over.'));
      await Promise.allSettled(commands);
      if (!scratch) return;
      await removeFolder(scratch).catch((error) =>
        log.warn({ path: scratch, reason: messageOf(error) }, "Could not delete a sandbox's scratch space"),
      );
    },
  };
}

function tracked<T>(pending: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  pending.add(work);
  void Promise.allSettled([work]).then(() => pending.delete(work));
  return work;
}
