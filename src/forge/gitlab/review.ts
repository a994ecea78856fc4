import PQueue from 'p-queue';
import { z } from 'zod';
import type { Redact } from '../../base/secrets.ts';
import { lineAddress } from '../address.ts';
import { hasStatus, retrying } from '../http.ts';
import { inlineBody, inlineKeyOf, unposted } from '../inline.ts';
import { withoutMarkers } from '../marker.ts';
import { outboundLine } from '../outbound.ts';
import { readAnswer } from '../payload.ts';
import { dismissals, type ForgeReview, type InlineComment, type MayDismiss, type ReviewThread } from '../review.ts';
import { type Conversation, ensureSummary, findSummary, takeBackIfLate } from '../summary.ts';
import type { User } from '../types.ts';
import { nullIfGone } from './client.ts';
import { positionOf, versionAt } from './position.ts';
import { type RequestAccess, showRequest } from './request.ts';
import { author, discussions } from './shapes.ts';
import { setStatus } from './status.ts';

/** Each thread's emoji take a request of their own. */
const PARALLEL_READS = 5;
/** Between a push's resolving of a thread and its note there. */
const SAME_PUSH_MS = 5000;

const created = z.object({ id: z.number() });
const newThread = z.object({ notes: z.tuple([created], created) });
const awards = z.array(z.object({ name: z.string(), user: author })).nullable();

const note = discussions.element.shape.notes.element.extend({
  resolved_by: author,
  resolved_at: z.coerce.date().nullish(),
});
const resolvable = z.array(discussions.element.extend({ notes: z.array(note) }));

/** The first note of a discussion. */
type Opening = z.infer<typeof note> & { threadId: string; isResolvedByPush: boolean };

/**
 * A project can have each push resolve the threads that it outdates, in the pusher's name. The only trace in the API
 * is the system note that the push then adds to the thread.
 */
function isResolvedByPush([first, ...replies]: z.infer<typeof note>[]): boolean {
  return replies.some(({ system, body, created_at }) => {
    const delay = created_at.getTime() - (first?.resolved_at?.getTime() ?? 0);
    return system && body.startsWith('changed this ') && delay >= 0 && delay <= SAME_PUSH_MS;
  });
}

interface Context extends RequestAccess {
  projectUrl: string;
  self(): Promise<User>;
  redact: Redact;
}

export function openReview({ projectUrl, self, redact, ...access }: Context): ForgeReview {
  const { api, projectId, number } = access;
  const { MergeRequestNotes: notes, MergeRequestDiscussions: threads } = api;
  const urlOf = (id: number): string => `${projectUrl}/-/merge_requests/${number}#note_${id}`;
  const threadsPath = `${projectId}/merge_requests/${number}/discussions`;

  async function ownOpenings(): Promise<Opening[]> {
    const bot = await self();
    const all = await readAnswer(resolvable, threads.all(projectId, number, { perPage: 100 }));
    return all
      .flatMap(({ id, notes, notes: [first] }) =>
        first?.author?.id === bot.id ? [{ ...first, threadId: id, isResolvedByPush: isResolvedByPush(notes) }] : [],
      )
      .sort((a, b) => a.id - b.id);
  }

  const conversation: Conversation = {
    platform: 'gitlab',
    redact,
    ownComments: ownOpenings,
    post: (body) => readAnswer(created, notes.create(projectId, number, body)),
    edit: (id, body) => notes.edit(projectId, number, id, { body }),
    remove: (id) => notes.remove(projectId, number, id),
    urlOf,
  };

  async function downvotersOf({ id }: Opening): Promise<(User | null)[]> {
    const listed = api.MergeRequestNoteAwardEmojis.all(projectId, number, id, { perPage: 100 }).catch(nullIfGone);
    const all = (await readAnswer(awards, listed)) ?? [];
    // A skin tone is a suffix.
    return all.filter(({ name }) => name.startsWith('thumbsdown')).map(({ user }) => user);
  }

  async function threadOf(opening: Opening, head: string | null, mayDismiss?: MayDismiss): Promise<ReviewThread[]> {
    const { id, threadId, body, position, resolved } = opening;
    const key = inlineKeyOf(body);
    if (!key || !position) return [];
    // GitLab moves a position along with each push, for as long as its line is unchanged.
    const line = position.headCommit === head ? position.line : null;
    const thread = { id: threadId, key, url: urlOf(id), path: position.path, line, text: withoutMarkers(body) };
    const people = { resolver: opening.resolved_by, downvoters: await downvotersOf(opening) };
    const { resolvedByStranger, downvoted } = await dismissals(people, await self(), mayDismiss);
    return [
      {
        ...thread,
        resolved: Boolean(resolved),
        resolvedByStranger: resolvedByStranger || opening.isResolvedByPush,
        downvoted,
      },
    ];
  }

  async function addresses(comments: InlineComment[]): Promise<Map<string, string>> {
    const keys = new Set(comments.map(({ key }) => key));
    return new Map(
      (await ownOpenings()).flatMap(({ id, body }) => {
        const key = inlineKeyOf(body);
        return key && keys.has(key) ? [[key, urlOf(id)]] : [];
      }),
    );
  }

  /** Undefined when GitLab refuses the position. */
  async function startThread(comment: InlineComment, position: object): Promise<string | undefined> {
    const body = inlineBody(comment, conversation);
    // Gitbeaker's own `create` sends a form, which gives the text CRLF line ends and breaks on `&` in a path.
    const posted = threads.requester.post(threadsPath, { body: { body, position } });
    try {
      const [{ id }] = (await readAnswer(z.object({ body: newThread }), posted)).body.notes;
      await takeBackIfLate({ id, body }, conversation);
      return urlOf(id);
    } catch (error) {
      if (hasStatus(error, 400, 422)) return undefined;
      throw error;
    }
  }

  return {
    async read(mayDismiss) {
      const [openings, { sha }] = await Promise.all([ownOpenings(), showRequest(access)]);
      const queue = new PQueue({ concurrency: PARALLEL_READS });
      const found = await queue.addAll(openings.map((opening) => () => threadOf(opening, sha, mayDismiss)));
      return { summary: findSummary(openings, conversation), threads: found.flat() };
    },

    async postInline(commit, comments) {
      if (comments.length === 0) return new Map();
      const [posted, version] = await Promise.all([addresses(comments), versionAt(access, commit)]);
      if (!version) return posted;
      for (const comment of unposted(comments, posted)) {
        const url = await retrying(async (isRetry) => {
          const leftBehind = isRetry ? (await addresses([comment])).get(comment.key) : undefined;
          return leftBehind ?? startThread(comment, positionOf(comment, version));
        });
        if (url) posted.set(comment.key, url);
      }
      return posted;
    },

    ensureSummary: (summary) => ensureSummary(summary, conversation),
    setStatus: (commit, status) =>
      setStatus(access, commit, { ...status, description: outboundLine(status.description, conversation) }),

    async resolve({ id }) {
      // Gitbeaker's own `resolve` puts the field in the query, where GitLab's API description does not have it.
      await retrying(() => threads.requester.put(`${threadsPath}/${id}`, { body: { resolved: true } })).catch(
        nullIfGone,
      );
    },

    linkTo: (commit, path, line) => `${projectUrl}/-/blob/${lineAddress(commit, path, line)}`,
  };
}
