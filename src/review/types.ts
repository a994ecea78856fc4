import type { Tool } from '../agent/tool.ts';
import { type RepositoryConfig, SEVERITIES, type Severity } from '../config/repository.ts';
import type { Settings } from '../config/settings.ts';
import type { Usage } from '../models/types.ts';
import type { Roster } from '../subagents/types.ts';
import type { FileDiff } from '../workspace/diff.ts';
import type { FileSource } from '../workspace/types.ts';

/** What is reviewed. */
export interface Change {
  files: FileDiff[];
  before: FileSource;
  after: FileSource;
  /** What its author says that it does. */
  intent: string;
}

/** What reviews it. None of this comes from the change. */
export interface Reviewer {
  project: Pick<Roster, 'agents' | 'verifier'> & { config: RepositoryConfig; context: string; files: FileSource };
  limits: Settings['limits'];
  /** The read-only file tools, on the changed tree. */
  tools: Tool[];
}

export interface Finding {
  path: string;
  line: number;
  endLine: number;
  side: 'old' | 'new';
  severity: Severity;
  title: string;
  body: string;
  suggestion?: string;
  confidence: number;
  detector: string;
  verified: boolean;
  /** Identifies the line by its text, which outlasts its number. Unset when the file has that text twice. */
  lineId?: string;
}

/** A finding that a request has been told about. */
export interface Posted extends Finding {
  key: string;
  /** Its thread, or else its line. */
  url: string;
  inline: boolean;
  state: 'open' | 'dismissed' | 'fixed';
  /** It was fixed and its thread resolved, so a thread that is open now was reopened by someone who disagrees. */
  closed?: boolean;
}

/** What earlier reviews of a request left behind. */
export interface Memory {
  /** The head at the last review. */
  commit?: string;
  /** The ids of the patches that have been reviewed, and of the change against which open findings were checked. */
  covered: string[];
  findings: Posted[];
}

export interface FileCoverage {
  path: string;
  status: 'reviewed' | 'skipped' | 'failed';
  reason: string | null;
}

export interface DetectorCoverage {
  name: string;
  status: 'ran' | 'skipped' | 'failed';
  model: string | null;
  reason: string | null;
}

export interface Review {
  status: 'complete' | 'incomplete' | 'failed';
  /** New ones, most severe first. */
  findings: Finding[];
  /** Earlier ones that no longer hold. */
  fixed: Posted[];
  /** What was reported and is not a finding, with why. */
  dropped: { finding: Finding; reason: string }[];
  files: FileCoverage[];
  detectors: DetectorCoverage[];
  verifier: DetectorCoverage;
  /** Changed files that instruct agents. */
  instructionFiles: string[];
  covered: string[];
  usage: Usage;
  durationMs: number;
}

export function isAtLeast(severity: Severity, floor: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(floor);
}

export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) || b.confidence - a.confidence;
}

export function placeOf({ path, line, endLine }: Pick<Finding, 'path' | 'line' | 'endLine'>): string {
  return `${path}:${line}${endLine > line ? `-${endLine}` : ''}`;
}
