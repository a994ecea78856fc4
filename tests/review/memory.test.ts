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

      // Code knows the first by its line and its title. The others take the verifier.
      const again = [
        finding(6, { title: 'Fault at 5' }),
        finding(31, { title: 'Reworded' }),
        finding(32, { title: 'Moved' }),
      ];
      const judge = ({ state }) => !state && { keep: false, duplicate_of: 4 };
      await review(request, reviewers(again, { judge }));
      expect(promptOf(bot.model.calls.at(-1))).toMatch(
        /id="1" at="app.ts:31"[^>]* same_line_as="4">.*id="2" at="app.ts:32" severity="important">.*id="4" [^>]*state="dismissed">\nFault at 30\nWhy line 30/s,
      );
      expect(inlineOf(request)).toHaveLength(2);
      expect(summaryOf(request)).toContain('No findings\n\n2 earlier findings dismissed.');
      expect(summaryOf(request).match(/it was dismissed before/g)).toHaveLength(3);

      await review(
        request,
        reviewers([finding(6, { title: 'Fault at 5', severity: 'critical' })]),
        '/code-review full',
      );
      expect(inlineOf(request)).toHaveLength(3);
    });

    it('a fault, and still posts another on the same line', async () => {
      const { request } = open();
      await review(request, reviewers([finding(5)]));
      request.resolve(inlineOf(request)[0]!);
      await review(request, reviewers([finding(5), finding(5, { title: 'Another fault' })]), '/code-review full');
      expect(inlineOf(request).map(({ body }) => /: (.*)\*\*/.exec(body)![1])).toEqual(['Fault at 5', 'Another fault']);
    });

    it('that a finding without a thread was dismissed by its place', async () => {
      const { request } = open();
      const findings = [finding(15, { end_line: 16 }), finding(1), finding(5)];
      await review(request, reviewers(findings));
      expect(summaryOf(request)).toContain('`/code-review dismiss app.ts:15-16`');

      for (const words of ['', 'app.ts:5', 'app.ts:150', 'p.ts:15']) {
        expect(await review(request, reviewers(), `/code-review dismiss ${words}`)).toEqual([
          expect.stringMatching(/^Nothing was dismissed.*dismiss app.ts:15-16/),
        ]);
      }
      await bot.say(request, '/code-review dismiss app.ts:1', { author: 'stranger' });
      if (platform === 'gitlab') await bot.say(request, '/code-review dismiss app.ts:1', { internal: true });
      expect(await review(request, reviewers(), '/code-review Dismiss `app.ts:15`, which is intended.')).toEqual([
        expect.stringMatching(/^Dismissed 1 finding\. 2 important findings, none new/),
      ]);
      expect(seats()).toEqual([]);

      await review(request, reviewers(findings), '/code-review full');
      expect(summaryOf(request)).toMatch(/2 important findings.*1 earlier finding dismissed/s);
      expect(summaryOf(request)).not.toContain('Fault at 15');
    });

    if (platform === 'gitlab') {
      it('a finding whose thread a push resolved, unlike one that a person resolved before or after', async () => {
        const { request } = open();
        await review(request, reviewers([finding(5), finding(30), finding(5, { title: 'Another' })]));
        const threadOf = (title: string) => inlineOf(request).find(({ body }) => body.includes(title))!;
        const inAMinute = (sign: number) => new Date(Date.now() + sign * 60_000);
        await request.push({ 'app.ts': edited(APP, 6) });
        request.outdate(threadOf('Fault at 5'), { resolves: true });
        request.resolve(threadOf('Fault at 30'));
        request.outdate(threadOf('Fault at 30'), { resolves: true, at: inAMinute(1) });
        request.outdate(threadOf('Another'), { at: inAMinute(-1) });
        request.resolve(threadOf('Another'));
        await review(request, reviewers());
        expect(summaryOf(request)).toMatch(/1 important finding.*2 earlier findings dismissed.*Fault at 5/s);
      });
    }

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
      expect(promptOf(bot.model.calls.at(-1))).not.toContain('refute');
      await review(request, reviewers());
      expect(seats()).toEqual([]);
    });
  });
});
