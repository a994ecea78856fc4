import { UserError } from '../../base/errors.ts';
import { readAttachment } from '../download.ts';
import { retrying } from '../http.ts';
import { createReplies } from '../reply.ts';
import type { ForgeRepository, Repository } from '../types.ts';
import { openAttachment } from './attachment.ts';
import { openCi } from './ci.ts';
import { nullIfGone } from './client.ts';
import { openComments } from './comments.ts';
import type { Context } from './context.ts';
import { accessLevel, DEVELOPER } from './members.ts';
import { showRequest, whenPrepared } from './request.ts';
import { openRequests } from './requests.ts';
import { openReview } from './review.ts';
import { openTracker } from './tracker.ts';

/** Requests name the project by its id, which survives a move. */
export function openProject(repository: Repository, context: Context): ForgeRepository {
  const { id, path } = repository;
  const { api, hurried, settings, self, profile, redact } = context;
  const bound = { ...context, repository, projectUrl: `${settings.url}/${path}` };
  const comments = openComments(bound);
  const replies = createReplies({
    platform: 'gitlab',
    redact,
    self,
    comments,
    hurried: openComments({ ...bound, api: hurried }),
  });
  const resources = {
    issue: { emoji: api.IssueNoteAwardEmojis, ownEmoji: api.IssueAwardEmojis },
    request: { emoji: api.MergeRequestNoteAwardEmojis, ownEmoji: api.MergeRequestAwardEmojis },
  };

  return {
    remote: async () => ({ url: `${settings.url}/${path}.git`, username: 'oauth2', password: settings.token }),

    async canWrite(user) {
      if (user.isBot) return false;
      const [account, level] = await Promise.all([profile(user.id), accessLevel(bound, user.id)]);
      return account !== null && !account.isBot && level >= DEVELOPER;
    },

    authorOf: async ({ authorId }) => (authorId === null ? null : profile(authorId)),

    async branches(request) {
      const found = await whenPrepared(async () => {
        const { sha, ...rest } = await showRequest({ api, projectId: id, number: request });
        return sha ? { sha, ...rest } : undefined;
      });
      if (!found) throw new UserError(`GitLab shows no commit for ${path}!${request}. Try again once it has one.`);
      return {
        sourceBranch: found.source_branch,
        targetBranch: found.target_branch,
        headRef: `refs/merge-requests/${request}/head`,
        fromFork: found.source_project_id !== id,
        headCommit: found.sha,
        draft: found.draft,
        open: found.state === 'opened',
      };
    },

    discussion: comments.list,

    review: (number) => openReview({ api, projectId: id, number, projectUrl: bound.projectUrl, self, redact }),

    async acknowledge({ subject, comment }) {
      const { emoji, ownEmoji } = resources[subject.kind];
      const award = (): Promise<unknown> =>
        comment
          ? emoji.award(id, subject.number, Number(comment.id), 'eyes')
          : ownEmoji.award(id, subject.number, 'eyes');
      // An emoji that is already there gives 404 too.
      await retrying(award).catch(nullIfGone);
    },

    ...replies,
    requests: openRequests(bound, replies),
    ci: openCi(bound),
    tracker: openTracker(bound),
    attachment: (address) => readAttachment(openAttachment(bound, address)),
  };
}
