import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { adapterFor, CHANGE, connect, INLINE } from './connect.ts';

const ANSWER = { key: 'k', text: 'Hello' };

describe('webhooks', () => {
  test('a signing token covers the id, the time and the body', async () => {
    const { forge, repo, say } = await connect('gitlab', { signing: true });
    const { headers, body } = (await say(repo.issue())).delivery;
    const outcome = (changes, bytes = body) => forge.receive({ ...headers, ...changes }, bytes).outcome;
    expect(outcome({ 'webhook-signature': `v1,b2xk ${headers['webhook-signature']}` })).toBe('event');
    expect(outcome({ 'webhook-id': 'another' })).toBe('unverified');
    expect(outcome({ 'webhook-timestamp': '1' })).toBe('unverified');
    expect(outcome({}, Buffer.concat([body, Buffer.from(' ')]))).toBe('unverified');
  });

  async function vary(note, rest = {}) {
    const { forge, repo } = await connect('gitlab');
    const { headers, body } = (await repo.request(CHANGE).comment('a', INLINE)).delivery;
    const payload = JSON.parse(body.toString());
    const varied = { ...payload, ...rest, object_attributes: { ...payload.object_attributes, ...note } };
    return forge.receive(headers, Buffer.from(JSON.stringify(varied)));
  }

  test.each([
    ['a system note', { system: true }, {}],
    ['a note on a commit', { noteable_type: 'Commit' }, {}],
    ['a note on a snippet', { noteable_type: 'Snippet' }, {}],
    ["a note on a group's epic", { noteable_type: 'Issue' }, { project: null }],
    ['a push', {}, { object_kind: 'push' }],
    ['an event without a kind', {}, { object_kind: undefined }],
  ])('%s is ignored', async (_name, note, rest) => {
    expect((await vary(note, rest)).outcome).toBe('ignored');
  });

  test('a bad payload is told what is wrong', async () => {
    expect((await vary({ note: 5 })).reason).toMatch(/object_attributes\.note: .*expected string/);
    expect((await vary({}, { merge_request: undefined })).outcome).toBe('malformed');
    const project = { id: 1, visibility_level: 0, path_with_namespace: 'a/../../b' };
    expect((await vary({}, { project })).reason).toMatch(/path_with_namespace/);
  });

  test('a removed line is anchored in the old file', async () => {
    const position = { old_path: 'old.ts', new_path: 'new.ts', old_line: 4, new_line: null };
    expect((await vary({ position })).event.comment.anchor).toEqual({ path: 'old.ts', line: 4, side: 'old' });
  });

  test('an older GitLab, which sends no action and no internal flag, is read cautiously', async () => {
    const { event } = await vary({ action: undefined, internal: undefined }, { event_type: 'confidential_note' });
    expect(event.comment.internal).toBe(true);
  });
});

test('issue 7, merge request 7 and a task are answered apart', async () => {
  const { repo, say } = await connect('gitlab');
  for (const subject of [
    repo.issue({ number: 7 }),
    repo.request({ ...CHANGE, number: 7 }),
    repo.issue({ type: 'Task' }),
  ]) {
    const { event, remote } = await say(subject);
    await remote.reply(event, { ...ANSWER, mayExist: true });
    expect([event.subject.kind, subject.botComments().length]).toEqual([subject.kind, 1]);
  }
});

test("a person's profile is read once in ten minutes, and their access every time", async () => {
  const { fake, forge, repo, say, count } = await connect('gitlab');
  const { event } = await say(repo.issue());
  const canWrite = () => forge.open(event.repository).canWrite(event.comment.author);
  const reads = () => [count(/\/users\/\d+$/), count(/\/members\//)];
  expect([await canWrite(), await canWrite(), reads()]).toEqual([true, true, [1, 2]]);
  fake.failNext(/\/members\//, 404);
  expect(await canWrite()).toBe(false);
  vi.setSystemTime(Date.now() + 11 * 60_000);
  onTestFinished(() => void vi.useRealTimers());
  expect([await canWrite(), reads()]).toEqual([true, [2, 4]]);
});

describe('internal notes', () => {
  test('a plain note on a confidential issue is not one', async () => {
    const { repo, say } = await connect('gitlab');
    const issue = repo.issue({ confidential: true });
    const plain = await say(issue);
    const internal = await say(issue, 'Between us', { internal: true });
    expect([plain.event.comment.internal, internal.event.comment.internal]).toEqual([false, true]);
    expect(await plain.remote.discussion(plain.event.subject)).toEqual([plain.event.comment, internal.event.comment]);
  });

  test('are answered internally, after the thread was deleted too', async () => {
    const { repo, say } = await connect('gitlab');
    const issue = repo.issue();
    const kept = await say(issue, 'a', { internal: true });
    const deleted = await say(issue, 'b', { internal: true });
    issue.remove(deleted.comment);
    for (const { remote, event } of [kept, deleted]) await remote.reply(event, ANSWER);
    expect(issue.botComments()).toMatchObject([
      { internal: true, threadId: kept.comment.threadId },
      { internal: true },
    ]);
  });

  test('get no answer from a bot whose answer would be public', async () => {
    const { fake, repo, say } = await connect('gitlab');
    const issue = repo.issue();
    const { event, remote } = await say(issue, 'a', { internal: true });
    fake.setRole(fake.botName, 'guest');
    await expect(remote.reply(event, ANSWER)).rejects.toThrow(/may not write internal notes.*Developer role/);
    expect(issue.botComments()).toEqual([]);
  });
});

test('names the fix for a bot outside the project, and for a wrong token', async () => {
  const { fake, repo, say } = await connect('gitlab');
  const { event, remote } = await say(repo.issue());
  fake.setRole(fake.botName, 'none');
  await expect(remote.canWrite(event.comment.author)).rejects.toThrow(/is a member of the project/);
  const forge = adapterFor({ ...fake.env, CODEBASE_GITLAB_AUTH_TOKEN: 'wrong' });
  await expect(forge.self()).rejects.toThrow(/CODEBASE_GITLAB_AUTH_TOKEN is wrong or has expired/);
  expect(fake.violations.splice(0)).toHaveLength(1);
});

test('the fake runs a quick action that was not filtered', async () => {
  const { fake, repo } = await connect('gitlab');
  const issue = repo.issue();
  const { status } = await fetch(`${fake.url}/api/v4/projects/${repo.id}/issues/${issue.number}/notes`, {
    method: 'POST',
    headers: { 'private-token': fake.env.CODEBASE_GITLAB_AUTH_TOKEN, 'content-type': 'application/json' },
    body: JSON.stringify({ body: '/clo\rse' }),
  });
  expect([status, issue.comments, fake.violations.splice(0)]).toEqual([202, [], ['Ran the quick action /close']]);
});
