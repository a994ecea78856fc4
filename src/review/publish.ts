import { UserError } from '../base/errors.ts';
import type { Redact } from '../base/secrets.ts';
import type { ForgeReview, InlineComment, MayDismiss, ReviewStatus } from '../forge/review.ts';
import { anchorOf } from './anchors.ts';
import { withoutSuggestion } from './check.ts';
import { encodeMemory, recall } from './memory.ts';
import { shortHash } from './scope.ts';
import { inlineText, summaryOf } from './summary.ts';
import { bySeverity, type Change, type Memory, type Posted, type Review } from './types.ts';
import { headline } from './wording.ts';

export interface Destination {
  forge: ForgeReview;
  change: Change & { base: string; commit: string };
  maxInline: number;
  mayDismiss: MayDismiss;
  /** The keys of the findings that whoever asked for this review dismisses. */
  dismissing: string[];
  redact: Redact;
  signal: AbortSignal;
}

export interface Published {
  review: Review;
  /** Every finding that stands, the earlier ones included. */
  open: Posted[];
  url: string;
  /** What could not be done on the platform. */
  notes: string[];
}

/** Reviews a request, given what earlier reviews left on it, and posts the result. Its status never stays at "running". */
export async function reviewAndPost(
  destination: Destination,
  review: (memory: Memory) => Promise<Review>,
): Promise<Published> {
  const { forge, change, maxInline, mayDismiss, dismissing, redact, signal } = destination;
  const notes = new Set<string>();
  const attempt = <Value>(what: string, action: Promise<Value>): Promise<Value | undefined> =>
    action.catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      notes.add(`${what} ${error.message}`);
      return undefined;
    });
  const setStatus = (status: ReviewStatus): Promise<unknown> =>
    attempt('No status was set on the commit.', forge.setStatus(change.commit, status));

  const started = setStatus({ state: 'running', description: 'Reviewing' });
  started.catch(() => {}); // awaited below, and until then a rejection would end the process
  try {
    const before = await forge.read(mayDismiss);
    const result = await review(recall(before.summary?.data, before.threads, dismissing));
    signal.throwIfAborted();
    // People may have dismissed findings while the review ran.
    const { summary, threads } = before.threads.length > 0 ? await forge.read(mayDismiss) : before;
    const isFixed = ({ key }: { key: string }): boolean => result.fixed.some((fixed) => fixed.key === key);

    const { posted, refused } = await postFindings(result, destination, attempt);
    const closed = new Set<string>();
    for (const thread of threads.filter((thread) => isFixed(thread) && !thread.resolved)) {
      const resolving = forge.resolve(thread).then(() => closed.add(thread.key));
      await attempt('Fixed threads were not resolved.', resolving);
    }
    const earlier = recall(summary?.data, threads, dismissing).findings.map(
      (old): Posted => (isFixed(old) ? { ...old, state: 'fixed', closed: closed.has(old.key) } : old),
    );
    const findings = [...posted, ...earlier].sort(bySeverity);
    const open = findings.filter(({ state }) => state === 'open');
    const dismissed = findings.filter(({ state }) => state === 'dismissed').length;
    const outcome: Review = refused && result.status === 'complete' ? { ...result, status: 'incomplete' } : result;

    await started;
    const url = await forge.ensureSummary({
      ...summaryOf(outcome, { commit: change.commit, open, dismissed, shown: maxInline, notes: [...notes] }),
      data: encodeMemory({ commit: change.commit, covered: result.covered, findings }, redact),
    });
    const state = outcome.status !== 'complete' ? 'failed' : open.length > 0 ? 'findings' : 'clean';
    await setStatus({ state, description: headline(outcome, open), url });
    return { review: outcome, open, url, notes: [...notes] };
  } catch (error) {
    await Promise.allSettled([started]);
    await setStatus(
      signal.aborted
        ? { state: 'cancelled', description: 'Stopped' }
        : { state: 'failed', description: `Review failed${error instanceof UserError ? `: ${error.message}` : ''}` },
    );
    throw error;
  }
}

/** The most severe go inline, where they can. The summary carries the rest. */
async function postFindings(
  { findings }: Review,
  { forge, change, maxInline }: Destination,
  attempt: <Value>(what: string, action: Promise<Value>) => Promise<Value | undefined>,
): Promise<{ posted: Posted[]; refused: boolean }> {
  const keyed = findings.map((finding) => ({
    ...finding,
    key: shortHash(change.commit, finding.path, finding.line, finding.title),
  }));
  const comments = keyed.slice(0, maxInline).flatMap((finding): InlineComment[] => {
    const anchor = anchorOf(finding, change.files);
    if (!anchor) return [];
    const shown = anchor.exact ? finding : { ...finding, ...withoutSuggestion(finding) };
    return [{ ...anchor, key: finding.key, text: inlineText(shown), suggestion: shown.suggestion }];
  });
  const urls =
    comments.length > 0
      ? await attempt('The findings could not be posted inline.', forge.postInline(change.commit, comments))
      : new Map<string, string>();
  const posted = keyed.map((finding): Posted => {
    const thread = urls?.get(finding.key);
    const [commit, path] =
      finding.side === 'old'
        ? [change.base, change.files.find(({ path }) => path === finding.path)?.oldPath]
        : [change.commit];
    const url = thread ?? forge.linkTo(commit, path ?? finding.path, finding.line);
    return { ...finding, ...(!thread && withoutSuggestion(finding)), url, inline: thread !== undefined, state: 'open' };
  });
  return { posted, refused: urls === undefined };
}
