import type { Log } from '../../base/log.ts';
import type { Child, ProcessOptions } from '../../base/process.ts';
import type { SandboxSettings } from '../../config/sandbox.ts';
import type { SecretFiles } from '../secret-files.ts';

export interface SandboxOptions {
  settings: SandboxSettings;
  /** The host's variables. Commands get none of them. */
  env: NodeJS.ProcessEnv;
  /** Folders and files that commands never see, even under something that is mounted. */
  hidden: readonly string[];
  log: Log;
}

export interface Sandbox {
  /** Costs nothing until the first command. */
  open(root: string, secrets?: SecretFiles): Shell;
}

/** The commands of one run. They share the work tree, a home folder and /tmp, and nothing else. */
export interface Shell {
  settings: SandboxSettings;
  /** Settles once every process of the command is gone. Rejects with the signal's reason when cancelled. */
  run(command: string, options: { seconds: number; signal: AbortSignal }): Promise<CommandResult>;
  /** Starts a trusted program that walks the tree by path, where no link that a command makes can lead it out. */
  start(program: string, args: string[], options: ProcessOptions): Promise<Child>;
  /** Ends the commands that are still running, and removes the scratch space. */
  close(): Promise<void>;
}

export type Limit = 'time' | 'memory' | 'processes' | 'output';

export type Ending = { outcome: 'exited'; code: number } | { outcome: 'stopped'; limit: Limit };

export type CommandResult = Ending & {
  /** Standard output and standard error, as they were interleaved. */
  output: string;
  /** Why connections failed, one sentence for each host. */
  refusals: string[];
  /** What was disabled in the work tree because git could have run it. */
  disarmed: string[];
};
