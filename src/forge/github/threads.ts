import type { Octokit } from '@octokit/rest';
import { z } from 'zod';
import { ignoring } from '../http.ts';
import { inlineKeyOf } from '../inline.ts';
import { withoutMarkers } from '../marker.ts';
import { readAnswer } from '../payload.ts';
import { dismissals, type MayDismiss, type ReviewThread } from '../review.ts';
import type { User } from '../types.ts';
import { graphql } from './graphql.ts';

// Only GraphQL knows whether a thread is resolved.

const LIST = {
  permission: 'read permission for pull requests',
  query: `query ($owner: String!, $repo: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $repo) {
      pullRequest(number: $number) {
        reviewThreads(first: 100, after: $after) {
          pageInfo { hasNextPage endCursor }
          nodes {
            id isResolved path line
            resolvedBy { databaseId login }
            comments(first: 1) {
              nodes {
                fullDatabaseId body state
                author { ... on Bot { databaseId } ... on User { databaseId } }
                reactions(content: THUMBS_DOWN, first: 100) { nodes { user { databaseId login } } }
              }
            }
          }
        }
      }
    }
  }`,
};

const RESOLVE = {
  permission: 'write permission for contents, which GitHub requires for resolving a thread',
  query: 'mutation ($id: ID!) { resolveReviewThread(input: { threadId: $id }) { clientMutationId } }',
};

/** GraphQL allows null for a connection's list, and for each node in it. */
function nodesOf<T>(node: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(node.nullable())
    .nullable()
    .transform((nodes) => nodes?.filter((each) => each !== null) ?? []);
}

const actor = z.object({ databaseId: z.number().nullish() }).nullable();

const person = z
  .object({ databaseId: z.number().nullish(), login: z.string() })
  .nullish()
  .transform((json): User | null =>
    json?.databaseId ? { id: json.databaseId, username: json.login, isBot: json.login.endsWith('[bot]') } : null,
  );

const firstComment = z.object({
  fullDatabaseId: z.string().nullable(),
  body: z.string(),
  state: z.string(),
  author: actor,
  reactions: z.object({ nodes: nodesOf(z.object({ user: person })) }),
});

const reviewThreads = z.object({
  pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  nodes: nodesOf(
    z.object({
      id: z.string(),
      isResolved: z.boolean(),
      resolvedBy: person,
      path: z.string(),
      line: z.number().nullable(),
      comments: z.object({ nodes: nodesOf(firstComment) }),
    }),
  ),
});

const threadPage = z.object({ repository: z.object({ pullRequest: z.object({ reviewThreads }) }) });

/** A pull request, and the bot's way into it. */
export interface Pull {
  octokit: Octokit;
  owner: string;
  repo: string;
  number: number;
  url: string;
  self(): Promise<User>;
}

export async function listThreads(
  pull: Pull,
  mayDismiss?: MayDismiss,
  after: string | null = null,
): Promise<ReviewThread[]> {
  const { octokit, owner, repo, number, url, self } = pull;
  const [bot, { repository }] = await Promise.all([
    self(),
    readAnswer(threadPage, graphql(octokit, LIST, { owner, repo, number, after })),
  ]);
  const { nodes, pageInfo } = repository.pullRequest.reviewThreads;
  const threads: ReviewThread[] = [];
  for (const { id, isResolved, resolvedBy, path, line, comments } of nodes) {
    const [first] = comments.nodes;
    // Nobody but the bot sees the comments of its pending review.
    const key = first?.author?.databaseId === bot.id && first.state !== 'PENDING' && inlineKeyOf(first.body);
    if (!key) continue;
    const downvoters = first.reactions.nodes.map(({ user }) => user);
    threads.push({
      id,
      key,
      url: first.fullDatabaseId ? `${url}#discussion_r${first.fullDatabaseId}` : url,
      path,
      line,
      text: withoutMarkers(first.body),
      resolved: isResolved,
      ...(await dismissals({ resolver: resolvedBy, downvoters }, bot, mayDismiss)),
    });
  }
  return pageInfo.hasNextPage ? [...threads, ...(await listThreads(pull, mayDismiss, pageInfo.endCursor))] : threads;
}

export async function resolveThread({ octokit }: Pull, { id }: ReviewThread): Promise<void> {
  // The thread may have been deleted since it was read.
  await graphql(octokit, RESOLVE, { id }).catch(ignoring(404));
}
