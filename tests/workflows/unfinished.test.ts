import { describe, expect, it } from 'vitest';
import { sharedBot } from '../review/reviewers.ts';
import { PLATFORMS, promptOf } from '../support/bot.ts';
import { until } from '../support/cli.ts';
import { play, write } from '../support/plays.ts';

const fix = write('a.txt', 'fixed\n');

describe.each(PLATFORMS)('the edits of a run that ends early on %s', (platform) => {
  const { bot } = sharedBot(platform);
  const repository = () => bot.forge.repository({ 'a.txt': 'old\n' });

  it('keeps the work of a failed run in a draft, which a later run finishes', async () => {
    const repo = repository();
    const issue = repo.issue({ title: 'It breaks' });
    bot.model.script = play([fix, { text: '', stop: 'refusal' }]);
    expect(await bot.say(issue, '@daiv fix it')).toEqual([
      expect.stringMatching(/This run failed.*in the draft [#!]\d/s),
    ]);
    expect([repo.requests()[0]!.draft, repo.read('daiv/1-it-breaks', 'a.txt')]).toEqual([true, 'fixed\n']);
    bot.model.script = play([write('b.txt', 'b\n'), 'Done.']);
    await bot.say(issue, '@daiv continue');
    expect(repo.requests()).toMatchObject([
      { draft: false, title: 'fix: correct it', description: expect.stringMatching(/^It was wrong\..*Closes #1/s) },
    ]);
    expect(promptOf(bot.model.calls.at(-1))).toMatch(/File: a\.txt.*File: b\.txt/s);
  });

  it('leaves draft when continuing needs no more edits, but not for a question', async () => {
    const repo = repository();
    const issue = repo.issue();
    bot.model.script = play([fix, { text: '', stop: 'refusal' }, 'Done.']);
    await bot.say(issue, '@daiv fix it');
    expect(await bot.say(issue, '@daiv what went wrong?')).toEqual(['Done.']);
    expect(await bot.say(issue, '@daiv continue')).toEqual([expect.stringContaining('is ready for review')]);
    expect(repo.requests()[0]!.draft).toBe(false);
  });

  it("keeps half a change off a person's branch", async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    bot.model.script = play([fix, { text: '', stop: 'refusal' }]);
    await bot.say(request, '@daiv fix it');
    expect(repo.read('work', 'a.txt')).toBe('old\n');
    expect(repo.requests()[1]).toMatchObject({ draft: true, targetBranch: 'work' });
  });

  it('pushes nothing after /stop', async () => {
    const repo = repository();
    const issue = repo.issue();
    bot.model.script = play([fix, { fail: 'silence' }]);
    await issue.comment('@daiv fix it');
    await until(() => bot.model.calls.length === 2);
    await bot.say(issue, '/stop');
    bot.model.script = () => 'Fine.';
    expect(await bot.say(issue, '@daiv how are you?')).toEqual(['Fine.']);
    expect(repo.branches()).toEqual(['main']);
  });

  it('still has its edits after its worker was killed', async () => {
    const repo = repository();
    const issue = repo.issue();
    bot.model.script = play([fix, { fail: 'silence' }, write('b.txt', 'b\n'), 'Done.']);
    await issue.comment('@daiv fix it');
    await until(() => bot.model.calls.length === 2);
    await bot.stop('SIGKILL');
    await bot.database.sql.updateTable('runs').set({ available_at: 0 }).execute();
    await bot.start();
    await bot.idle();
    expect(repo.log('fix/it')[0]!.files).toEqual(['a.txt', 'b.txt']);
    expect(promptOf(bot.model.calls[2]).match(/@daiv fix it/g)).toHaveLength(1);
  });
});
