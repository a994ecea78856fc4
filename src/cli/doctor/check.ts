import type { Diagnosis } from '../../base/diagnosis.ts';
import type { Log } from '../../base/log.ts';
import type { ServerSettings } from '../../config/server.ts';
import type { Environment } from '../environment.ts';

export const CHECK_NAMES = ['node', 'git', 'sandbox', 'store', 'queue', 'github', 'gitlab', 'models', 'mcp'] as const;

export type CheckName = (typeof CHECK_NAMES)[number];

export interface Installation extends Environment {
  server: ServerSettings;
  log: Log;
  /** How long a check has. */
  seconds: number;
  /** Aborts when a check's time is up. */
  signal: AbortSignal;
}

/** Changes nothing. What it throws is reported as a failure. */
export type Check = (installation: Installation) => Promise<Diagnosis[]>;
