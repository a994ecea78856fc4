import type { Tool } from '../agent/tool.ts';
import { code } from '../base/markdown.ts';
import { plural } from '../base/text.ts';
import { isDismissal, namedIn, whyNoneNamed } from '../review/dismissal.ts';
import { recall } from '../review/memory.ts';
import type { Published } from '../review/publish.ts';
import { reportText } from '../review/report.ts';
import { summaryOf } from '../review/summary.ts';
import { codeReviewTool } from '../review/tool.ts';
import type { Review } from '../review/types.ts';
import { headline } from '../review/wording.ts';
import type { Conclusion } from '../store/runs.ts';
import type { Intent } from '../store/triggers.ts';
import { fileTools } from '../tools/files.ts';
import type { Desk } from './desk.ts';
import { isInternal } from './intake.ts';
import type { RequestCommits } from './request.ts';
import { type OpenRequest, reviewPrivately, reviewPublicly } from './request-review.ts';

type ReviewIntent = Extract<Intent, { kind: 'review' }>;

/** `/code-review`, or a push under `review.auto`. */
export async function runReview(desk: Desk, commits: RequestCommits, asked: ReviewIntent): Promise<Conclusion> {
  const { event } = desk.job;
  const isAutomatic = event.kind === 'request';
  if (isAutomatic && !(await isDue(desk, commits))) return { status: 'successful' };
  if (isDismissal(asked.steer)) return dismiss(desk, commits, asked.steer);
  const request = await open(desk, commits);

  // What an internal note asks, and so what the review says, is not for the request's whole audience.
  if (isInternal(event)) {
    const review = await reviewPrivately(request, asked, desk.run);
    const shown = desk.project.config.review.max_inline;
    return {
      status: statusOf(review),
      ...summaryOf(review, { commit: commits.head, open: review.findings, shown, notes: [] }),
    };
  }
  // A new summary is the answer. An edit notifies nobody, so whoever asked gets one line.
  const needsLine = !isAutomatic && (asked.hadSummary ?? (await noteSummary(desk, commits, asked)));
  const published = await reviewPublicly(request, asked, desk.run);
  return { status: statusOf(published.review), text: needsLine ? verdictLine(published, commits) : undefined };
}

/** The summary is written afresh by a review, which calls no model unless something was pushed since the last. */
async function dismiss(desk: Desk, commits: RequestCommits, words: string): Promise<Conclusion> {
  const { forge, event } = desk.job;
  if (isInternal(event))
    return { status: 'failed', text: 'Nothing was dismissed: everyone would see it. Ask in an ordinary comment.' };
  const { summary, threads } = await forge.review(commits.subject.number).read();
  const { findings } = recall(summary?.data, threads);
  const dismissing = namedIn(words, findings).map(({ key }) => key);
  if (dismissing.length === 0) return { status: 'failed', text: whyNoneNamed(findings) };
  const published = await reviewPublicly(await open(desk, commits), { dismissing }, desk.run);
  const text = `Dismissed ${plural(dismissing.length, 'finding')}. ${verdictLine(published, commits)}`;
  return { status: statusOf(published.review), text };
}

function verdictLine({ review, open, url }: Published, { head }: RequestCommits): string {
  const news = open.length > 0 ? `, ${review.findings.length || 'none'} new` : '';
  return `${headline(review, open)}${news}. See [the summary](<${url}>) of ${code(head.slice(0, 7))}.`;
}

async function noteSummary({ job }: Desk, { subject }: RequestCommits, asked: ReviewIntent): Promise<boolean> {
  const hadSummary = (await job.forge.review(subject.number).read()).summary !== undefined;
  await job.services.store.runs.amend(job.run, { ...asked, hadSummary });
  return hadSummary;
}

export function reviewTool(desk: Desk, commits: RequestCommits): Tool {
  const isPrivate = isInternal(desk.job.event);
  const does = `Reviews this request with six detectors and a verifier, and returns the findings${isPrivate ? '' : ', which it has already posted'}.`;
  return codeReviewTool(does, async (asked) => {
    const request = await open(desk, commits);
    if (isPrivate)
      return reviewPrivately(request, asked, desk.run).then((review) => reportText(review, review.findings));
    const { review, open: standing, url } = await reviewPublicly(request, asked, desk.run);
    return `${reportText(review, standing)}\n\nThis is posted at ${url}. Do not repeat it.`;
  });
}

/** A push is reviewed at whatever the head is by now, so several in a row cost one review. */
async function isDue({ job }: Desk, { draft, open, head, subject }: RequestCommits): Promise<boolean> {
  if (draft || !open) return false;
  if (job.event.kind === 'request' && job.event.formerTarget) return true;
  const { summary } = await job.forge.review(subject.number).read();
  return recall(summary?.data, []).commit !== head;
}

async function open({ job, project, root }: Desk, commits: RequestCommits): Promise<OpenRequest> {
  const { settings, git, redact } = job.services;
  const reviewer = { project, limits: settings.limits, tools: fileTools(await root, git).read };
  return { forge: job.forge, mirror: job.mirror, subject: commits.subject, commits, reviewer, redact };
}

function statusOf({ status }: Review): Conclusion['status'] {
  return status === 'complete' ? 'successful' : 'failed';
}
