import { logProblems } from '../../src/runs/project.ts';
import type { Roster } from '../../src/subagents/types.ts';
import { memoryLog } from '../support/log.ts';

/** What a run logs about its subagents. */
export function logOf(roster: Roster) {
  const { log, lines } = memoryLog();
  logProblems(roster, log);
  return lines;
}
