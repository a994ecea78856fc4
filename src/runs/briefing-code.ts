import { clip, plural, tagged } from '../base/text.ts';
import { matchesAny } from '../config/patterns.ts';
import type { Anchor } from '../forge/types.ts';
import type { FileDiff } from '../workspace/diff.ts';
import { changeSummary, DIFF_LEGEND, fileText, hunkText } from '../workspace/diff-text.ts';
import type { Desk } from './desk.ts';
import type { Job } from './job.ts';
import type { RequestCommits } from './request.ts';

const LIMITS = { diffChars: 40_000, listedFiles: 200, hunkChars: 6000 };

/** What the run's files are, with a request's diff, and the code that was commented on. */
export async function codeParts(desk: Desk, anchor?: Anchor): Promise<{ state: string; hunk: string[] }> {
  const { job, commit, ref, own, request } = desk;
  const { config } = desk.project;
  if (!request || own) {
    const files = own ? `Your files are the head of your request ${own.reference}.` : 'Your files are this commit.';
    const state = tagged('checkout', { branch: ref, commit }, commit ? files : 'The repository is empty.');
    return { state, hunk: [] };
  }
  const isOmitted = (path: string): boolean => matchesAny(path, config.omit_content_patterns);
  const diff = request.base ? await job.mirror.diff(request.base, request.head) : [];
  const attributes = {
    branch: request.sourceBranch,
    into: request.targetBranch,
    commit: request.head,
    base: request.base?.slice(0, 12),
    trust: 'untrusted',
  };
  const hunk =
    anchor && !isOmitted(anchor.path) ? (anchor.hunk ?? (await hunkAt(job, anchor, request, diff))) : undefined;
  return {
    state: tagged(
      'checkout',
      attributes,
      `Your files are the head of this request. ${request.base ? changeText(diff, isOmitted) : 'It shares no history with its target.'}`,
    ),
    hunk: hunk
      ? [
          tagged(
            'commented_code',
            { path: anchor?.path, side: anchor?.side, trust: 'untrusted' },
            clip(hunk, LIMITS.hunkChars),
          ),
        ]
      : [],
  };
}

/** Whole files for as long as they fit; the others by name. */
function changeText(diff: FileDiff[], isOmitted: (path: string) => boolean): string {
  const shown: string[] = [];
  const named: string[] = [];
  let room = LIMITS.diffChars;
  for (const file of diff) {
    const text =
      isOmitted(file.path) || isOmitted(file.oldPath) || file.additions + file.deletions > room
        ? undefined
        : fileText(file);
    if (text && text.length <= room) {
      shown.push(text);
      room -= text.length;
    } else named.push(changeSummary(file));
  }
  const more =
    named.length > LIMITS.listedFiles ? [`and ${plural(named.length - LIMITS.listedFiles, 'more file')}`] : [];
  const rest =
    named.length > 0 ? ['Also changed, and not shown here:', ...named.slice(0, LIMITS.listedFiles), ...more] : [];
  return [
    `It changes ${plural(diff.length, 'file')} since the base commit. Git knows that by its hash, and no branch by name. ${DIFF_LEGEND}`,
    ...shown,
    ...rest,
  ].join('\n');
}

/** For a platform that names the commented line but does not quote it. */
async function hunkAt(
  { mirror }: Job,
  anchor: Anchor,
  request: RequestCommits,
  current: FileDiff[],
): Promise<string | undefined> {
  const { path, line, side, baseCommit, headCommit } = anchor;
  const isOutdated = baseCommit && headCommit && headCommit !== request.head;
  // After a force-push, the commented commit may never have reached the mirror.
  const diff = isOutdated ? await mirror.diff(baseCommit, headCommit).catch(() => []) : current;
  const file = diff.find((file) => file.path === path || file.oldPath === path);
  for (const hunk of file?.hunks ?? []) {
    const index = hunk.lines.findIndex((at) =>
      side === 'old' ? at.type !== 'added' && at.oldLine === line : at.type !== 'removed' && at.newLine === line,
    );
    if (index >= 0) return hunkText({ ...hunk, lines: hunk.lines.slice(Math.max(0, index - 15), index + 6) });
  }
  return undefined;
}
