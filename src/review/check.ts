import { normalize } from 'node:path/posix';
import { codeBlock } from '../base/markdown.ts';
import { abridge, clip } from '../base/text.ts';
import { matchesAny } from '../config/patterns.ts';
import type { RepositoryConfig } from '../config/repository.ts';
import type { FileDiff } from '../workspace/diff.ts';
import type { ReportedFinding } from './panel.ts';
import { shortHash } from './scope.ts';
import { type Change, type Finding, isAtLeast, type Posted } from './types.ts';

const MAX_FILE_BYTES = 32 * 1024 * 1024;
const MAX_TITLE_CHARS = 160;
const MAX_BODY_CHARS = 4000;

export interface Checked {
  finding: Finding;
  /** Why it is dropped, if it is. */
  reason?: string;
  /** The earlier finding that it repeats, where code alone can tell. */
  known?: Posted;
}

/** What code can tell about a reported finding, before a model is paid to judge it. */
export async function check(
  reported: ReportedFinding,
  detector: string,
  change: Change,
  config: RepositoryConfig,
  earlier: Posted[],
): Promise<Checked> {
  const written = normalize(reported.path.trim()).replace(/^\//, '');
  const file = await changedFile(written, change);
  const side = file?.status === 'deleted' ? 'old' : (reported.side ?? 'new');
  const finding: Finding = {
    path: file?.path ?? written,
    line: reported.line,
    endLine: Math.max(reported.line, reported.end_line ?? 0),
    side,
    severity: reported.severity,
    title: abridge(reported.title, MAX_TITLE_CHARS),
    body: clip(reported.body.trim(), MAX_BODY_CHARS),
    confidence: Math.min(100, Math.max(0, Math.round(reported.confidence))),
    detector,
    verified: false,
  };
  if (!isAtLeast(finding.severity, config.review.min_severity)) return { finding, reason: 'below review.min_severity' };
  if ([finding.path, file?.oldPath ?? written].every((path) => matchesAny(path, config.review.ignore)))
    return { finding, reason: 'its file is under review.ignore' };

  const [read] = await (side === 'old'
    ? change.before.read([file?.oldPath ?? written], MAX_FILE_BYTES)
    : change.after.read([finding.path], MAX_FILE_BYTES));
  // A link or a submodule has no text of its own, only its one line in the diff.
  const lines =
    file && file.kind !== 'text'
      ? ['']
      : read?.outcome === 'text'
        ? read.text.replace(/\r?\n$/, '').split(/\r?\n/)
        : undefined;
  if (!lines) return { finding, reason: 'its file does not exist' };
  const text = lines[finding.line - 1]?.trim();
  if (text === undefined) return { finding, reason: 'its line does not exist' };

  const located: Finding = {
    ...finding,
    endLine: Math.min(finding.endLine, lines.length),
    lineId: lines.filter((line) => line.trim() === text).length === 1 ? shortHash(text) : undefined,
    ...placeSuggestion(reported.suggestion, finding, lines),
  };
  const known = earlier.find((old) => isSame(old, located));
  return { finding: located, known, reason: known && whyKnown(known) };
}

/** Models also write a path as git prints it, or from outside the repository. A finding is not lost for that. */
async function changedFile(written: string, { files, after }: Change): Promise<FileDiff | undefined> {
  const exact = files.find(({ path }) => path === written) ?? files.find(({ oldPath }) => oldPath === written);
  if (exact) return exact;
  const [read] = await after.read([written], MAX_FILE_BYTES);
  if (read?.outcome !== 'missing') return undefined;
  return files.filter(({ path }) => written.endsWith(`/${path}`)).sort((a, b) => b.path.length - a.path.length)[0];
}

export function whyKnown({ state }: Posted): string {
  return `it was ${state === 'dismissed' ? state : 'posted'} before`;
}

/** Wherever that line now is. */
export function isOnSameLine(old: Finding, fresh: Finding): boolean {
  return old.path === fresh.path && old.lineId !== undefined && old.lineId === fresh.lineId;
}

/** A line can have two faults, so in other words or at a higher severity it is for the verifier to say. */
function isSame(old: Finding, fresh: Finding): boolean {
  return (
    isOnSameLine(old, fresh) &&
    old.title.toLowerCase() === fresh.title.toLowerCase() &&
    isAtLeast(old.severity, fresh.severity)
  );
}

/** A suggestion stays one only if it plainly stands for the lines that it claims. Otherwise it becomes part of the prose. */
function placeSuggestion(written: string | undefined, finding: Finding, lines: string[]): Partial<Finding> {
  // Models that fill in every field send empty text for "none", which would read as "delete these lines".
  if (!written?.trim()) return {};
  const suggestion = written.replaceAll('\r\n', '\n').replace(/\n$/, '');
  const fresh = suggestion.split('\n');
  const claimed = lines.slice(finding.line - 1, finding.endLine);
  if (suggestion === claimed.join('\n')) return {};

  const indent = (line = ''): string => line.slice(0, line.length - line.trimStart().length);
  const repeatsLineAbove = fresh[0] === lines[finding.line - 2] && fresh[0] !== claimed[0];
  const repeatsLineBelow = fresh.at(-1) === lines[finding.endLine] && fresh.at(-1) !== claimed.at(-1);
  const lostIndent = indent(claimed[0]) !== '' && indent(fresh[0]) === '';
  const isWrapped = /^```\w*\n.*\n```$/s.test(suggestion) && !claimed[0]?.startsWith('```');
  const fits =
    finding.side === 'new' &&
    finding.endLine <= lines.length &&
    !repeatsLineAbove &&
    !repeatsLineBelow &&
    !lostIndent &&
    !isWrapped;
  return fits ? { suggestion } : withoutSuggestion({ ...finding, suggestion });
}

/** Keeps the suggested code readable, where it cannot be offered for one click. */
export function withoutSuggestion({
  body,
  suggestion,
}: Pick<Finding, 'body' | 'suggestion'>): Pick<Finding, 'body' | 'suggestion'> {
  return { body: suggestion === undefined ? body : `${body}\n\n${codeBlock(suggestion)}`, suggestion: undefined };
}
