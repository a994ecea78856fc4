import { describe, expect, test } from 'vitest';
import { withoutMarkers } from '../../src/forge/marker.ts';
import { adapterFor, CHANGE, connect, INLINE, POST_COMMENT, SECRET } from './connect.ts';

const EDIT = /^(PATCH|PUT) /;
const LIST = /^GET .*\/(issues\/\d+\/comments|discussions)$/;

const progress = (text: string) => ({ key: 'run-1', text, provisional: true });
const final = (text = 'Done.') => ({ key: 'run-1', text, mayExist: true });
const texts = (subject) => subject.botComments().map(({ body }) => withoutMarkers(body));

describe.each(['github', 'gitlab'] as const)('a provisional answer on %s', (platform) => {
  async function start() {
    const connected = await connect(platform);
    const issue = connected.repo.issue();
    const { event, remote } = await connected.say(issue);
    const restarted = () => adapterFor(connected.fake.env).open(event.repository);
    return { ...connected, issue, event, remote, restarted };
  }

  test('is one filtered comment, edited without listing the discussion again, that becomes the answer', async () => {
    const { issue, event, remote, count } = await start();
    for (const text of ['One', 'Two', `Three ${SECRET}`]) await remote.reply(event, progress(text));
    expect([texts(issue), count(LIST)]).toEqual([['Three [redacted]'], 1]);
    await remote.reply(event, { key: 'run-1', text: 'Done.' });
    expect([texts(issue), count(POST_COMMENT)]).toEqual([['Done.'], 1]);
  });

  test('stays in an inline thread or an internal note, and can be withdrawn from it', async () => {
    const { repo, say } = await connect(platform);
    const request = repo.request(CHANGE);
    const internal = platform === 'gitlab';
    const { event, remote, comment } = await say(request, '@daiv why?', { ...INLINE, internal });
    await remote.reply(event, progress('One'));
    await remote.reply(event, progress('Two'));
    expect(request.botComments()).toMatchObject([{ threadId: comment.threadId, internal, edits: 1 }]);
    await remote.withdraw(event, 'run-1');
    await remote.reply(event, progress('Late'));
    expect(request.botComments()).toEqual([]);
  });

  test('is withdrawn from an issue by another process', async () => {
    const { issue, event, remote, restarted } = await start();
    await remote.reply(event, progress('One'));
    await restarted().withdraw(event, 'run-1');
    expect(texts(issue)).toEqual([]);
  });

  test('is taken over by another process, whose long answer continues in new comments', async () => {
    const { issue, event, remote, restarted } = await start();
    await remote.reply(event, progress('word '.repeat(20_000)));
    await restarted().reply(event, progress('Again'));
    const [{ id }] = issue.botComments();
    expect(texts(issue)).toEqual(['Again']);
    for (const _ of [1, 2]) await restarted().reply(event, final('word '.repeat(20_000)));
    expect(issue.botComments().map((comment) => comment.id === id)).toEqual([true, false]);
    expect(texts(issue).join(' ').match(/word/g)).toHaveLength(20_000);
  });

  test('never replaces or withdraws the final answer', async () => {
    const { issue, event, remote, restarted } = await start();
    await Promise.all([progress('One'), progress('Two'), final(), progress('Late')].map((a) => remote.reply(event, a)));
    await restarted().reply(event, progress('After a restart'));
    await restarted().withdraw(event, 'run-1');
    expect(texts(issue)).toEqual(['Done.']);
  });

  test('is posted anew when someone has deleted it', async () => {
    const { issue, event, remote } = await start();
    for (const answer of [progress('One'), progress('Two'), final()]) {
      await remote.reply(event, answer);
      expect(texts(issue)).toEqual([answer.text]);
      issue.remove(issue.botComments()[0]);
    }
  });

  test('is not doubled by a post whose answer was lost', async () => {
    const { fake, issue, event, remote } = await start();
    fake.failNext(POST_COMMENT, 502, { afterEffect: true });
    await expect(remote.reply(event, progress('One'))).rejects.toThrow(/502/);
    await remote.reply(event, progress('Two'));
    expect(texts(issue)).toEqual(['Two']);
  });

  test('fails at once, and sends nothing while a rate limit lasts', async () => {
    const { fake, event, remote, count } = await start();
    await remote.reply(event, progress('One'));
    fake.failNext(EDIT, 502);
    await expect(remote.reply(event, progress('Two'))).rejects.toThrow(/502/);
    fake.failNext(EDIT, 429, { headers: { 'retry-after': '600' } });
    for (const _ of [1, 2]) await expect(remote.reply(event, progress('Three'))).rejects.toThrow(/rate limit/);
    expect(count(EDIT)).toBe(2);
  });
});
