import { expect, test } from 'vitest';
import { added, finding, POST_INLINE, reviewing } from './reviewing.ts';

const FINDING = finding('k', added(7, 5));
const RUNNING = { state: 'running', description: 'Reviewing' } as const;

test("an App's pending review is discarded", async () => {
  const { request, post } = await reviewing('github');
  request.pendingReview = { id: 1, body: '' };
  expect([(await post(FINDING)).size, request.pendingReview]).toEqual([1, undefined]);
});

test("under a token, a person's draft is kept and the bot's own is discarded", async () => {
  const { request, post } = await reviewing('github', { auth: 'token' });
  await post(finding('earlier', added(7, 6)));
  request.pendingReview = { id: 1, body: 'My notes' };
  expect([(await post(FINDING)).size, request.pendingReview.body]).toEqual([0, 'My notes']);
  request.pendingReview.body = request.botComments().find(({ isReview }) => isReview).body;
  expect((await post(FINDING)).size).toBe(1);
});

test('a 422 gives nothing, unless it left the review behind', async () => {
  const { fake, post, inline } = await reviewing('github');
  fake.failNext(POST_INLINE, 422);
  expect((await post(FINDING)).size).toBe(0);
  fake.failNext(/^POST .*\/events$/, 422, { afterEffect: true });
  expect([(await post(FINDING)).size, inline().length]).toEqual([1, 1]);
});

test('one check run is made and updated, after a lost answer too', async () => {
  const { fake, repo, request, review, count } = await reviewing('github');
  fake.failNext(/^POST .*check-runs$/, 502, { afterEffect: true });
  await review.setStatus(request.head, RUNNING);
  expect(repo.statuses(request.head)).toMatchObject([{ state: 'in_progress' }]);
  await review.setStatus(request.head, { state: 'cancelled', description: 'Outdated' });
  expect(repo.statuses(request.head)).toMatchObject([{ state: 'cancelled' }]);
  expect(count(/^POST .*check-runs$/)).toBe(1);
});

test('an App without checks sets a commit status, and names the permission when it has neither', async () => {
  const { fake, repo, request, review } = await reviewing('github');
  fake.withhold('checks');
  await review.setStatus(request.head, RUNNING);
  expect(repo.statuses(request.head)).toEqual([{ kind: 'status', state: 'pending', description: 'Reviewing' }]);
  fake.withhold('statuses');
  await expect(review.setStatus(request.head, RUNNING)).rejects.toThrow(/statuses=write/);
});

test('resolving names the permission that it needs', async () => {
  const { fake, review, post } = await reviewing('github');
  await post(FINDING);
  fake.withhold('contents');
  await expect(review.resolve((await review.read()).threads[0])).rejects.toThrow(/write permission for contents/);
});

const GRAPHQL = /graphql$/;

test('a review that was "submitted too quickly" is waited with, not dropped', async () => {
  const { fake, post } = await reviewing('github');
  const body = { message: 'Unprocessable Entity', errors: ['was submitted too quickly'] };
  fake.failNext(POST_INLINE, 422, { body, headers: { 'retry-after': '0' } });
  expect((await post(FINDING)).size).toBe(1);
});

test.each(['RATE_LIMITED', 'RATE_LIMIT'])(
  "GraphQL's %s in a 200 is waited for, and holds up no other call",
  async (type) => {
    const { fake, review, post } = await reviewing('github');
    const body = { errors: [{ type, message: 'API rate limit exceeded' }] };
    fake.failNext(GRAPHQL, 200, { body, headers: { 'retry-after': '0' } });
    expect((await post(FINDING)).size).toBe(1);
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(Math.ceil(Date.now() / 1000) + 3000) };
    fake.failNext(GRAPHQL, 200, { body, headers });
    await expect(review.read()).rejects.toThrow(/used up its rate limit/);
    expect(await review.ensureSummary({ text: 'Hello', folds: [], data: '' })).toMatch(/issuecomment/);
  },
);

test("GraphQL's own failure is tried again, and a thread that is gone needs no resolving", async () => {
  const { fake, review, post } = await reviewing('github');
  await post(FINDING);
  fake.failNext(GRAPHQL, 200, { body: { data: null, errors: [{ message: 'Something went wrong' }] } });
  const { threads } = await review.read();
  expect(threads).toMatchObject([{ key: 'k' }]);
  await expect(review.resolve({ ...threads[0], id: 'thread-1' })).resolves.toBeUndefined();
});

test('the nulls that GraphQL allows hide no thread', async () => {
  const { fake, request, review, post, inline } = await reviewing('github');
  await post(FINDING);
  const comment = { fullDatabaseId: null, body: inline()[0].body, state: 'SUBMITTED', author: { databaseId: 17 } };
  const thread = (nodes) => ({
    id: 't',
    isResolved: false,
    resolvedBy: null,
    path: 'a',
    line: null,
    comments: { nodes },
  });
  const nodes = [
    null,
    thread(null),
    thread([null]),
    thread([{ ...comment, reactions: { nodes: [null, { user: null }] } }]),
  ];
  const reviewThreads = { nodes, pageInfo: { hasNextPage: false, endCursor: null } };
  fake.failNext(GRAPHQL, 200, { body: { data: { repository: { pullRequest: { reviewThreads } } } } });
  expect((await review.read()).threads).toMatchObject([{ key: 'k', url: request.url, downvoted: false }]);
});
