import { expect, test } from 'vitest';
import { reviewing } from './reviewing.ts';

const CLEAN = { state: 'clean', description: 'No findings' } as const;
const FAILED = { state: 'failed', description: 'Incomplete' } as const;

test('a review that is running, cancelled or outdated sets no status', async () => {
  const { repo, request, review } = await reviewing('gitlab');
  const { head } = request;
  for (const state of ['running', 'cancelled'] as const) await review.setStatus(head, { state, description: state });
  await request.push({ 'b.ts': 'b\n' });
  await review.setStatus(head, CLEAN);
  expect([repo.statuses(head), repo.statuses(request.head)]).toEqual([[], []]);
});

test.each(['change-1', 'refs/merge-requests/1/head', 'refs/merge-requests/1/merge'])(
  "the status joins the request's own pipeline on %s",
  async (ref) => {
    const { fake, repo, request, review } = await reviewing('gitlab', { requiresPipeline: true });
    const sha = ref.endsWith('merge') ? repo.commit({ 'b.ts': 'b\n' }, { branch: 'merged' }) : request.head;
    request.pipeline = { id: 7, sha, ref, status: 'failed', project_id: repo.id };
    fake.failNext(/statuses/, 409);
    await review.setStatus(request.head, CLEAN);
    expect(repo.statuses(sha)).toMatchObject([{ state: 'success' }]);
  },
);

test('a review alone does not satisfy "Pipelines must succeed"', async () => {
  const { repo, request, review } = await reviewing('gitlab', { requiresPipeline: true });
  await review.setStatus(request.head, CLEAN);
  request.pipeline = { id: 7, sha: request.head, ref: 'change-1', status: 'skipped', project_id: repo.id };
  await review.setStatus(request.head, CLEAN);
  expect(repo.statuses(request.head)).toEqual([]);
  await review.setStatus(request.head, FAILED);
  expect(repo.statuses(request.head)).toMatchObject([{ state: 'failed' }]);
});

test("a fork's request gets a status only in a pipeline of this project", async () => {
  const { repo, request, review } = await reviewing('gitlab', { fork: true });
  await review.setStatus(request.head, FAILED);
  request.pipeline = { id: 7, sha: request.head, ref: 'refs/merge-requests/1/head', status: 'success', project_id: 1 };
  await review.setStatus(request.head, FAILED);
  expect(repo.statuses(request.head)).toEqual([]);
  request.pipeline.project_id = repo.id;
  await review.setStatus(request.head, FAILED);
  expect(repo.statuses(request.head)).toHaveLength(1);
});

test('the fake runs a quick action in an edit', async () => {
  const { fake, repo, request, review } = await reviewing('gitlab');
  await review.ensureSummary({ text: 'Hello', folds: [], data: '' });
  await fetch(`${fake.url}/api/v4/projects/${repo.id}/merge_requests/1/notes/${request.botComments()[0].id}`, {
    method: 'PUT',
    headers: { 'private-token': fake.env.CODEBASE_GITLAB_AUTH_TOKEN, 'content-type': 'application/json' },
    body: JSON.stringify({ body: 'Hello\n/merge' }),
  });
  expect(fake.violations.splice(0)).toEqual(['Ran the quick action /merge']);
});

test('a pipeline with an invalid configuration takes no status, and that is no failure', async () => {
  const { repo, request, review } = await reviewing('gitlab');
  await request.runPipeline([], { error: 'jobs config is invalid' });
  await review.setStatus(request.head, CLEAN);
  expect(repo.statuses(request.head)).toEqual([]);
});

test('a status that is refused on a protected branch names the right that is missing', async () => {
  const { repo, request, review } = await reviewing('gitlab');
  repo.protect('change-1');
  await expect(review.setStatus(request.head, CLEAN)).rejects.toThrow(/change-1.*protected, the right to merge/);
});
