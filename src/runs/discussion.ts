import PQueue from 'p-queue';
import { clip, plural, tagged } from '../base/text.ts';
import type { RepositoryConfig } from '../config/repository.ts';
import { answerKeyOf, withoutMarkers } from '../forge/marker.ts';
import { typedText, visibleText } from '../forge/prose.ts';
import type { Comment, Subject } from '../forge/types.ts';
import { withoutReceipt } from '../review/summary.ts';
import { trustIn } from './authorise.ts';
import type { Job } from './job.ts';

const LIMITS = { descriptionChars: 30_000, commentChars: 8000, discussionChars: 60_000, authors: 200 };
const TAG_CHARS = 50;

/** The issue or request and what was said on it, each piece as its own part of a prompt. */
export async function discussionParts(
  job: Job,
  about: Subject,
  config: RepositoryConfig,
): Promise<{ subject: string; comments: string[] }> {
  const { forge, event } = job;
  const isTrusted = trustIn(job, config);

  async function subjectPart(): Promise<string> {
    const { kind, number, title, description } = about;
    const author = await forge.authorOf(about);
    // What the bot wrote may repeat a stranger's words.
    const trusted = author?.id !== job.self.id && (await isTrusted(author));
    const shown = trusted ? typedText : visibleText;
    const attributes = {
      repository: event.repository.path,
      number,
      author: author?.username,
      trust: trusted ? undefined : 'untrusted',
    };
    return tagged(kind, attributes, `# ${shown(title)}\n\n${shown(clip(description, LIMITS.descriptionChars))}`.trim());
  }

  async function commentParts(): Promise<string[]> {
    const earlier = await earlierComments(job, about);
    const authors = [...new Map(earlier.toReversed().map(({ author }) => [author?.id, author])).values()];
    const verdicts = await new PQueue({ concurrency: 8 }).addAll(
      authors.slice(0, LIMITS.authors).map((author) => () => isTrusted(author)),
    );
    const trusted = new Set(authors.filter((_, index) => verdicts[index]).map((author) => author?.id));
    const all = earlier.filter(({ author }) => trusted.has(author?.id));
    // The latest that fit, and the comment that opens the thread which is being replied to.
    const threadId = job.place?.comment?.threadId;
    const opening = threadId && all.find((comment) => comment.threadId === threadId);
    let chars = 0;
    const firstKept = all.findLastIndex(({ body }) => {
      chars += Math.min(withoutMarkers(body).length, LIMITS.commentChars) + TAG_CHARS;
      return chars > LIMITS.discussionChars;
    });
    const kept = all.filter((comment, index) => index > firstKept || comment === opening);
    const unheard = earlier.filter(({ author }) => !trusted.has(author?.id) && !author?.isBot).length;
    return [
      ...(unheard > 0 ? [`[${plural(unheard, 'comment')} by untrusted people left out]`] : []),
      ...(kept.length < all.length ? [`[${plural(all.length - kept.length, 'earlier comment')} left out]`] : []),
      ...kept.map((comment) => commentPart(comment, LIMITS.commentChars)),
    ];
  }

  const [subject, comments] = await Promise.all([subjectPart(), commentParts()]);
  return { subject, comments };
}

export function commentPart({ author, anchor, threadId, body }: Comment, maxChars: number): string {
  const on = anchor && (anchor.line === null ? anchor.path : `${anchor.path}:${anchor.line}`);
  return tagged(
    'comment',
    { author: author?.username, on, thread: anchor && threadId?.slice(-8) },
    typedText(clip(withoutReceipt(withoutMarkers(body)), maxChars)),
  );
}

/** What this run's audience could read when it was triggered, less what the conversation itself holds or has cleared. */
async function earlierComments({ forge, event, self, run, services }: Job, subject: Subject): Promise<Comment[]> {
  const { store } = services;
  const [all, runs, prompted] = await Promise.all([
    forge.discussion(subject),
    store.runs.ofThread(run.thread),
    store.events.prompted(run.thread),
  ]);
  const trigger = event.kind === 'comment' ? event.comment : undefined;
  const position = run.root ? -1 : all.findIndex(({ id }) => id === trigger?.id);
  const cleared = runs.findLast(({ intent, seq }) => intent?.kind === 'clear' && seq < run.seq)?.seq ?? 0;
  const answers = new Set(runs.map(({ id }) => id));
  // A request that failed or was stopped before it reached the agent is an ordinary comment.
  const requests = new Set(
    runs.flatMap(({ id, trigger, intent, seq }) => {
      const wasLost = intent?.kind === 'request' && !prompted.has(id) && seq > cleared && seq < run.seq;
      return trigger.kind === 'comment' && !wasLost ? [trigger.comment.id] : [];
    }),
  );
  return (position < 0 ? all : all.slice(0, position)).filter(
    ({ id, author, body, internal }) =>
      (!internal || trigger?.internal) &&
      !requests.has(id) &&
      !(author?.id === self.id && answers.has(answerKeyOf(body) ?? '')),
  );
}
