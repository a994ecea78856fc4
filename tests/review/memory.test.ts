import { describe, expect, it } from 'vitest';
import { PLATFORMS, promptOf } from '../support/bot.ts';
import { APP, CHANGED, edited, finding, inlineOf, reviewers, sharedBot, summaryOf } from './reviewers.ts';

describe.each(PLATFORMS)('a review on %s', (platform) => {
  const { bot, open, review, seats } = sharedBot(platform);

  describe('remembers', () => {
    it('what was dismissed, though its lines shift and it is reworded', async () => {
      const { request } = open();
      await review(request, reviewers([finding(5), finding(30)]));
      const [first, second] = inlineOf(request);
      request.resolve(first!);
      request.downvote(second!);
      await request.push({ 'app.ts': `new top\n${CHANGED}` });

      // Code knows the first by its line. The second is on another line, so it takes the verifier.
      const again = [finding(6, { title: 'Reworded' }), finding(32, { title: 'Reworded and moved' })];
      const judge = ({ state }) => !state && { keep: false, duplicate_of: 3 };
      await review(request, reviewers(again, { judge }));
      expect(promptOf(bot.model.calls.at(-1))).toMatch(
        /id="1" at="app.ts:32".*id="3" [^>]*state="dismissed">\nFault at 30\nWhy line 30/s,
      );
      expect(inlineOf(request)).toHaveLength(2);
      expect(summaryOf(request)).toContain('No findings\n\n2 earlier findings dismissed.');
      expect(summaryOf(request).match(/it was dismissed before/g)).toHaveLength(2);

      await review(request, reviewers([finding(6, { severity: 'critical' })]), '/code-review full');
      expect(inlineOf(request)).toHaveLength(3);
    });

    it("a finding that has only a stranger's thumbs-down, or that a stranger resolved", async () => {
      const { request } = open();
      await review(request, reviewers([finding(5), finding(30)]));
      const [first, second] = inlineOf(request);
      request.downvote(first!, { author: 'stranger' });
      request.resolve(first!, { author: 'stranger' });
      for (const author of ['stranger', bot.forge.botName, 'maintainer']) request.downvote(second!, { author });
      await review(request, reviewers());
      expect(summaryOf(request)).toMatch(/^### Code review: 1 important finding.*Fault at 5/s);
    });

    it('a finding that a verifier calls fixed when nothing changed, or whose thread a person reopens', async () => {
      const { request } = open();
      await review(request, reviewers([finding(5)]));
      const judge = ({ state }) => state && { keep: false };
      await review(request, reviewers([finding(30)], { judge }), '/code-review full');
      expect(inlineOf(request)).toMatchObject([{ resolved: false }, { resolved: false }]);

      await request.push({ 'app.ts': edited(APP, 6) });
      await review(request, reviewers([], { judge }));
      expect(summaryOf(request)).toContain('No findings');
      Object.assign(inlineOf(request)[0]!, { resolved: false });
      await review(request, reviewers());
      expect(summaryOf(request)).toMatch(/^### Code review: 1 important finding.*Fault at 5/s);
    });

    it('what is open, and resolves only what was fixed', async () => {
      const { request } = open({ files: { 'app.ts': CHANGED, 'extra.ts': 'risky\n' } });
      await review(request, reviewers([finding(5), finding(30), finding(1, { path: 'extra.ts' })]));
      const resolved = () => inlineOf(request).map((comment) => comment.resolved);
      const fixing =
        (...lines: number[]) =>
        ({ title }) =>
          lines.some((line) => title === `Fault at ${line}`) && { keep: false };

      // A detector finds the second again, which outweighs the verifier.
      await request.push({ 'app.ts': CHANGED.replace('changed 5', 'fixed 5') });
      const [answer] = await review(request, reviewers([finding(30)], { judge: fixing(5, 30) }));
      expect(resolved()).toEqual([true, false, false]);
      expect(answer).toMatch(/^2 important findings, none new/);
      expect(summaryOf(request)).toContain('Since the last review: 1 fixed, nothing new.');

      // A check that failed is made again.
      await request.push({ 'extra.ts': null });
      await review(request, reviewers([], { moves: { Verifier: '' } }));
      expect(resolved()).toEqual([true, false, false]);
      await review(request, reviewers([], { judge: fixing(1) }));
      expect([seats(), resolved()]).toEqual([['Verifier'], [true, false, true]]);
      await review(request, reviewers());
      expect(seats()).toEqual([]);
    });
  });
});
