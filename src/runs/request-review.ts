import type { RunContext } from '../agent/agent.ts';
import { UserError } from '../base/errors.ts';
import type { Redact } from '../base/secrets.ts';
import { clip } from '../base/text.ts';
import { visibleText } from '../forge/prose.ts';
import type { MayDismiss } from '../forge/review.ts';
import type { ForgeRepository, Subject } from '../forge/types.ts';
import { type Published, reviewAndPost } from '../review/publish.ts';
import { type ReviewOptions, review } from '../review/review.ts';
import type { Change, Review, Reviewer } from '../review/types.ts';
import type { Mirror } from '../workspace/mirrors.ts';
import { mayTrigger } from './authorise.ts';
import type { RequestCommits } from './request.ts';

const MAX_INTENT_CHARS = 8000;

/** A pull or merge request, checked out and ready for review. */
export interface OpenRequest {
  forge: ForgeRepository;
  mirror: Mirror;
  subject: Subject;
  commits: RequestCommits;
  reviewer: Reviewer;
  redact: Redact;
}

/** Reviews all of it, and leaves no trace on the platform. */
export async function reviewPrivately(request: OpenRequest, options: ReviewOptions, run: RunContext): Promise<Review> {
  return review(await changeOf(request), request.reviewer, options, run);
}

export async function reviewPublicly(
  request: OpenRequest,
  { dismissing = [], ...options }: ReviewOptions & { dismissing?: string[] },
  run: RunContext,
): Promise<Published> {
  const { forge, subject, reviewer, redact } = request;
  const change = await changeOf(request);
  const { config } = reviewer.project;
  const maxInline = config.review.max_inline;
  const verdicts = new Map<number, Promise<boolean>>();
  const mayDismiss: MayDismiss = (user) => {
    const verdict = verdicts.get(user.id) ?? mayTrigger(user, config, () => forge.canWrite(user));
    verdicts.set(user.id, verdict);
    return verdict;
  };
  return reviewAndPost(
    { forge: forge.review(subject.number), change, maxInline, mayDismiss, dismissing, redact, signal: run.signal },
    (memory) => review(change, reviewer, { ...options, memory }, run),
  );
}

async function changeOf({
  mirror,
  subject,
  commits: { base, head, targetBranch },
}: OpenRequest): Promise<Change & { base: string; commit: string }> {
  if (!base)
    throw new UserError(
      `This request shares no history with ${targetBranch}, so it has no diff to review. Check its target branch.`,
    );
  return {
    base,
    commit: head,
    files: await mirror.diff(base, head),
    before: mirror.files(base),
    after: mirror.files(head),
    intent: `${visibleText(subject.title)}\n\n${visibleText(clip(subject.description, MAX_INTENT_CHARS))}`.trim(),
  };
}
