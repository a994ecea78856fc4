import { z } from 'zod';
import { undoIfOvertaken } from '../../base/fence.ts';
import type { Redact } from '../../base/secrets.ts';
import { plural } from '../../base/text.ts';
import { lineAddress } from '../address.ts';
import { ForgeError, found, hasStatus, retrying } from '../http.ts';
import { inlineBody, unposted } from '../inline.ts';
import { answerKeyOf } from '../marker.ts';
import { outbound, outboundLine } from '../outbound.ts';
import { readAnswer } from '../payload.ts';
import type { ForgeReview, InlineComment } from '../review.ts';
import { type Conversation, ensureSummary, findSummary } from '../summary.ts';
import { dataOf } from './client.ts';
import { written } from './shapes.ts';
import { setStatus } from './status.ts';
import { listThreads, type Pull, resolveThread } from './threads.ts';

const REVIEW_KEY = 'review:inline';

const reviews = z.array(written.extend({ state: z.string() }));

interface Context extends Omit<Pull, 'url'> {
  repositoryUrl: string;
  redact: Redact;
}

export function openReview({ repositoryUrl, redact, ...context }: Context): ForgeReview {
  const pull = { ...context, url: `${repositoryUrl}/pull/${context.number}` };
  const { octokit, owner, repo, number, self } = pull;
  const { issues, pulls, paginate } = octokit;
  const ofIssue = { owner, repo, issue_number: number };
  const ofPull = { owner, repo, pull_number: number };

  const conversation: Conversation = {
    platform: 'github',
    redact,
    async ownComments() {
      const { id } = await self();
      const all = await readAnswer(z.array(written), paginate(issues.listComments, { ...ofIssue, per_page: 100 }));
      return all.filter(({ user }) => user?.id === id);
    },
    post: (body) => readAnswer(written, dataOf(issues.createComment({ ...ofIssue, body }))),
    edit: (comment_id, body) => issues.updateComment({ owner, repo, comment_id, body }),
    remove: (comment_id) => issues.deleteComment({ owner, repo, comment_id }),
    urlOf: (id) => `${pull.url}#issuecomment-${id}`,
  };

  async function addresses(comments: InlineComment[]): Promise<Map<string, string>> {
    const keys = new Set(comments.map(({ key }) => key));
    return new Map((await listThreads(pull)).flatMap(({ key, url }) => (keys.has(key) ? [[key, url]] : [])));
  }

  /** A pending review blocks the next one, and replies too. Under a token it may be a person's draft, which stays. */
  async function discardPending(): Promise<void> {
    const bot = await self();
    const all = await readAnswer(reviews, paginate(pulls.listReviews, { ...ofPull, per_page: 100 }));
    const pending = all.find(({ state, user }) => state === 'PENDING' && user?.id === bot.id);
    if (pending && (bot.isBot || answerKeyOf(pending.body) === REVIEW_KEY)) await discard(pending.id);
  }

  const discard = (review_id: number): Promise<boolean> => found(pulls.deletePendingReview({ ...ofPull, review_id }));

  /**
   * In two steps, because a submitted review cannot be taken back. A worker that takes over discards the pending one
   * before it looks at what is posted, so one that froze here has nothing left to submit.
   */
  async function submit(commit: string, wanted: InlineComment[]): Promise<void> {
    await discardPending();
    const comments = unposted(wanted, await addresses(wanted));
    if (comments.length === 0) return;
    const text = `${plural(comments.length, 'comment')} on ${commit.slice(0, 7)}.`;
    const [body] = outbound({ key: REVIEW_KEY, text }, conversation);
    const placed = comments.map((comment) => ({ ...anchorOf(comment), body: inlineBody(comment, conversation) }));
    try {
      const pending = pulls.createReview({ ...ofPull, commit_id: commit, body, comments: placed });
      const { id } = await readAnswer(z.object({ id: z.number() }), dataOf(pending));
      await undoIfOvertaken(() => discard(id));
      await pulls.submitReview({ ...ofPull, review_id: id, event: 'COMMENT', body });
    } catch (error) {
      if (error instanceof ForgeError) await discardPending();
      if (!hasStatus(error, 422)) throw error;
    }
  }

  return {
    async read(mayDismiss) {
      const [comments, threads] = await Promise.all([conversation.ownComments(), listThreads(pull, mayDismiss)]);
      return { summary: findSummary(comments, conversation), threads };
    },

    async postInline(commit, comments) {
      if (comments.length === 0) return new Map();
      // A failure, a 422 included, can leave the review behind: only what GitHub lists counts as posted.
      await retrying(() => submit(commit, comments));
      return addresses(comments);
    },

    ensureSummary: (summary) => ensureSummary(summary, conversation),
    setStatus: (commit, status) =>
      setStatus(pull, commit, { ...status, description: outboundLine(status.description, conversation) }),
    resolve: (thread) => resolveThread(pull, thread),
    linkTo: (commit, path, line) => `${repositoryUrl}/blob/${lineAddress(commit, path, line)}`,
  };
}

interface ReviewAnchor {
  path: string;
  line: number;
  side: string;
  start_line?: number;
  start_side?: string;
}

function anchorOf({ path, first, last, side: which }: InlineComment): ReviewAnchor {
  const side = which === 'old' ? 'LEFT' : 'RIGHT';
  const [start, line] = which === 'old' ? [first.oldLine, last.oldLine] : [first.newLine, last.newLine];
  return { path, line, side, ...(start !== line && { start_line: start, start_side: side }) };
}
