import { describe, expect, it } from 'vitest';
import { PLATFORMS, promptOf } from '../support/bot.ts';
import { APP, DETECTORS, edited, finding, inlineOf, packOf, reviewers, sharedBot, summaryOf } from './reviewers.ts';

const AUTO = { '.daiv.yml': 'review: { auto: true }\n' };

describe.each(PLATFORMS)('a review on %s', (platform) => {
  const { bot, open, review, seats } = sharedBot(platform);
  const onGitHub = platform === 'github';
  const lastPack = () => packOf(bot.model.calls.at(-1));

  describe('is also started by', () => {
    const callsTheTool = ({ results }) => results[0] ?? { calls: [{ name: 'code_review', input: {} }] };

    it('the main agent, which then answers under a finding with that finding in context', async () => {
      const { request } = open();
      const replies = await review(request, reviewers([finding(5)], { main: callsTheTool }), '@daiv please review');
      expect(replies.at(-1)).toMatch(/Important: Fault at 5.*This is posted at/s);
      expect(summaryOf(request)).toContain('1 important finding');

      const [thread] = inlineOf(request);
      bot.model.script = () => 'Because.';
      await bot.say(request, '@daiv why?', { replyTo: thread });
      const { text } = bot.model.calls.at(-1)!.messages.at(-1)!;
      expect(text).toMatch(
        /on="app.ts:5" (thread="\w+")>\n\*\*Important: Fault at 5\*\*\n\nWhy line 5 breaks\..*\1>\n@daiv why\?/s,
      );
      expect(text).not.toMatch(/Receipt|daiv:answer/);
      expect(request.botComments().at(-1)).toMatchObject({
        threadId: thread!.threadId,
        body: expect.stringContaining('Because.'),
      });
    });

    it('review.auto: not for a draft, once for a push that leaves draft, and silently after that', async () => {
      const { request } = open({ base: { ...AUTO, 'AGENTS.md': 'Rules.\n' }, draft: true });
      bot.model.script = reviewers();
      await request.open();
      await request.push({ 'app.ts': edited(APP, 1) });
      await bot.idle();
      expect(seats()).toEqual([]);

      await request.push({ 'app.ts': edited(APP, 2) }, { ready: true });
      await bot.idle();
      expect(seats()).toEqual(DETECTORS);
      await request.push({ 'app.ts': edited(APP, 3) });
      await bot.idle();
      expect(lastPack()).toContain('3+changed 3');
      expect(request.botComments()).toMatchObject([{ edits: 1 }]);
    });

    it('review.auto of what a new target adds to the diff', async () => {
      const { repo } = open({ base: AUTO });
      repo.commit({ 'other.ts': 'other\n' }, { branch: 'old' });
      repo.commit({ 'between.ts': 'between\n' });
      const request = repo.request({ files: { 'app.ts': edited(APP, 1) } });
      bot.model.script = reviewers();
      await request.open();
      await bot.idle();
      await request.retarget('old');
      await bot.idle();
      expect(lastPack()).toContain('1+between');
    });

    it("review.auto on opening, but not for a fork or on the request's own say-so", async () => {
      const { repo, request } = open({ base: AUTO });
      bot.model.script = reviewers();
      await repo.request({ files: { 'fork.ts': 'fork\n' }, fork: true }).open();
      await open({ files: AUTO }).request.open();
      await bot.idle();
      expect(seats()).toEqual([]);
      await request.open();
      await bot.idle();
      expect(summaryOf(request)).toContain('No findings');
    });

    if (!onGitHub) {
      it.each(['/code-review mind the secret plan', '@daiv review this'])(
        'an internal note, and stays internal: %s',
        async (body) => {
          const { repo, request } = open();
          bot.model.script = reviewers([finding(5)], { main: callsTheTool });
          expect(await bot.say(request, body, { internal: true })).toEqual([
            expect.stringContaining('Why line 5 breaks.'),
          ]);
          expect(request.botComments()).toMatchObject([{ internal: true }]);
          expect(repo.statuses(request.head)).toEqual([]);

          await review(request, reviewers());
          expect(lastPack()).toContain('5+changed 5');
          expect(bot.model.calls.map(promptOf).join() + summaryOf(request)).not.toMatch(/secret plan|Fault at 5/);
        },
      );
    }
  });
});
