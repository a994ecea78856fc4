import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { validate } from '@octokit/graphql-schema';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { receiveGitHub } from '../../src/forge/github/webhook.ts';
import { added, finding, reviewing } from './reviewing.ts';

// What GitHub itself publishes, in place of the fake: its example webhooks and its GraphQL schema.

const require = createRequire(import.meta.url);
const folder = dirname(require.resolve('@octokit/webhooks-examples/package.json'));

const EXAMPLES = readdirSync(folder)
  .filter((name) => /^(api|ghes)/.test(name))
  .flatMap((edition) => JSON.parse(readFileSync(join(folder, edition, 'index.json'), 'utf8')))
  .flatMap(({ name, examples }) =>
    examples.map((json) => ({ event: name, name: json.action ? `${name}.${json.action}` : name, json })),
  );

const named = (...names: string[]) => EXAMPLES.filter(({ name }) => names.includes(name));

function receive(event: string, json: object) {
  const body = Buffer.from(JSON.stringify(json));
  const signature = `sha256=${createHmac('sha256', 'secret').update(body).digest('hex')}`;
  return receiveGitHub('secret', { 'x-github-event': event, 'x-hub-signature-256': signature }, body, '4242');
}

const userOf = ({ id, login, type }) => ({ id, username: login.replace('[bot]', ''), isBot: type === 'Bot' });

const repositoryOf = ({ repository, installation }) => ({
  platform: 'github',
  id: repository.id,
  path: `${repository.owner.login}/${repository.name}`,
  defaultBranch: repository.default_branch,
  isPublic: !repository.private,
  installationId: installation?.id,
});

const subjectOf = ({ number, title, body, user, labels, html_url }) => ({
  kind: html_url.includes('/pull/') ? 'request' : 'issue',
  number,
  title,
  description: body ?? '',
  authorId: user.id,
  author: userOf(user),
  labels: labels.map(({ name }) => name),
});

const commentOf = (kind, { id, user, body }) => ({ id: `${kind}-${id}`, author: userOf(user), body, internal: false });

const requestEvent = ({ pull_request: { head, base, draft = false }, sender, before }) => ({
  kind: 'request',
  sender: userOf(sender),
  head: head.sha,
  before,
  draft,
  fromFork: head.repo.full_name !== base.repo.full_name,
});

/** What each event says, besides its repository and subject. */
const EVENTS = {
  'issue_comment.created': ({ comment }) => ({ kind: 'comment', comment: commentOf('comment', comment) }),
  'pull_request_review_comment.created': ({ comment }) => ({
    kind: 'comment',
    comment: {
      ...commentOf('inline', comment),
      threadId: String(comment.in_reply_to_id ?? comment.id),
      anchor: {
        path: comment.path,
        line: comment.line ?? null,
        side: comment.side === 'LEFT' ? 'old' : 'new',
        headCommit: comment.commit_id,
        hunk: comment.diff_hunk,
      },
    },
  }),
  'issues.labeled': ({ label, sender }) => ({ kind: 'label', sender: userOf(sender), added: [label.name] }),
  'pull_request.opened': requestEvent,
  'pull_request.reopened': requestEvent,
  'pull_request.synchronize': requestEvent,
  'pull_request.ready_for_review': requestEvent,
};

describe("GitHub's example webhooks", () => {
  test.each(Object.keys(EVENTS))('%s is read in full', (name) => {
    expect.hasAssertions();
    for (const { event, json } of named(name)) {
      const subject = subjectOf(json.issue ?? json.pull_request);
      expect(receive(event, json)).toEqual({
        outcome: 'event',
        event: { repository: repositoryOf(json), subject, ...EVENTS[name](json) },
      });
    }
  });

  test('all the others are ignored, and none is taken for malformed', () => {
    const others = EXAMPLES.filter(({ name }) => !(name in EVENTS));
    expect(others.length).toBeGreaterThan(600);
    expect(others.filter(({ event, json }) => receive(event, json).outcome !== 'ignored')).toEqual([]);
  });

  // The examples have no review with text, no comment by a deleted account and no CI that failed.

  test('a review with text is a comment', () => {
    expect.hasAssertions();
    for (const { event, json } of named('pull_request_review.submitted')) {
      const review = { ...json.review, body: '@daiv fix these' };
      expect(receive(event, { ...json, review }).event).toMatchObject({
        subject: subjectOf(json.pull_request),
        comment: commentOf('review', review),
      });
    }
  });

  test.each([null, { id: 10137, login: 'ghost', type: 'User' }])('the user %j is nobody', (user) => {
    const [{ event, json }] = named('issue_comment.created');
    const orphaned = { ...json, issue: { ...json.issue, user }, comment: { ...json.comment, user } };
    expect(receive(event, orphaned).event).toMatchObject({ subject: { authorId: null }, comment: { author: null } });
  });

  test('a check suite that failed counts where it has a request', () => {
    expect.hasAssertions();
    for (const { event, json } of named('check_suite.completed')) {
      const { head_branch: branch, head_sha: commit, pull_requests } = json.check_suite;
      const failed = receive(event, { ...json, check_suite: { ...json.check_suite, conclusion: 'failure' } });
      expect(failed).toMatchObject(pull_requests.length > 0 ? { event: { branch, commit } } : { outcome: 'ignored' });
    }
  });

  test("a workflow that failed counts for a request of this repository, and not for another's", () => {
    expect.hasAssertions();
    for (const { event, json } of named('workflow_run.completed')) {
      const { head_branch: branch, head_sha: commit } = json.workflow_run;
      const failed = (fields) =>
        receive(event, { ...json, workflow_run: { ...json.workflow_run, conclusion: 'failure', ...fields } });
      expect(failed({}).outcome).toBe('ignored');
      expect(failed({ event: 'pull_request', head_repository: { id: 1 } }).outcome).toBe('ignored');
      expect(failed({ event: 'pull_request', head_repository: json.repository }).event).toMatchObject({
        branch,
        commit,
      });
    }
  });

  test('a status that failed counts on the tip of a branch other than the default', () => {
    const [{ event, json }] = named('status');
    const failedAt = (sha) => receive(event, { ...json, sha, state: 'failure' }).event?.branch;
    const tips = json.branches.map(({ commit }) => commit.sha);
    expect([json.sha, ...tips].map(failedAt)).toEqual([undefined, undefined, 'changes', 'gh-pages']);
  });
});

test("every GraphQL operation fits GitHub's schema", async () => {
  const fetched = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => fetched.mockRestore());
  const { forge, repo, event, request, review, post, say } = await reviewing('github');
  await post(finding('k', added(7, 5)));
  await review.resolve((await review.read()).threads[0]);
  const remote = forge.open(event.repository);
  await remote.acknowledge((await say(request, 'Thanks', { review: true })).event);
  await remote.requests.ready(repo.request({ files: { 'b.ts': 'b\n' }, draft: true }).number);

  const sent = fetched.mock.calls.filter(([url]) => `${url}`.endsWith('/graphql'));
  const queries = [...new Set(sent.map(([, { body }]) => JSON.parse(body).query))];
  expect(queries.map(validate)).toEqual([[], [], [], []]);
});
