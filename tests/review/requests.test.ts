import { describe, expect, it } from 'vitest';
import { PLATFORMS } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import {
  APP,
  CHANGED,
  edited,
  finding,
  inlineOf,
  numbered,
  packOf,
  report,
  reviewers,
  sharedBot,
  summaryOf,
} from './reviewers.ts';

const POST_INLINE = /^POST .*\/(reviews|discussions)$/;

describe.each(PLATFORMS)('a review on %s', (platform) => {
  const { bot, open, review, seats } = sharedBot(platform);
  const onGitHub = platform === 'github';
  const placesOf = (request) => inlineOf(request).map(({ inline }) => inline);
  const lastPack = () => packOf(bot.model.calls.at(-1));

  describe('posts', () => {
    it('a finding in a hunk inline, one across hunks on the first, and one between them in the summary', async () => {
      const { repo, request } = open();
      const across = finding(7, { end_line: 28, suggestion: 'all of it' });
      await review(request, reviewers([finding(15, { severity: 'critical' }), finding(5), across, finding(99)]));
      expect(placesOf(request)).toEqual([
        { path: 'app.ts', side: 'new', line: 5 },
        { path: 'app.ts', side: 'new', startLine: 7, line: 8 },
      ]);
      expect(inlineOf(request)[1]!.body).toContain('```\nall of it\n```');
      const summary = summaryOf(request);
      expect(summary).toMatch(
        /^### Code review: 3 findings \(1 critical, 2 important\)\n\n- \*\*Critical:.*#L15.*\n {2}> Why line 15 breaks/,
      );
      expect(summary).toContain('`app.ts:99`: its line does not exist');
      expect(summary).not.toMatch(/Why line 5|Fault at 99/);
      expect(repo.statuses(request.head)).toMatchObject([{ state: onGitHub ? 'neutral' : 'success' }]);
    });

    it('everything in the summary when the platform refuses the anchors', async () => {
      const { request } = open();
      bot.forge.failNext(POST_INLINE, onGitHub ? 422 : 400, { times: onGitHub ? 1 : 2 });
      await review(request, reviewers([finding(5, { suggestion: 'better' }), finding(30)]));
      expect(inlineOf(request)).toEqual([]);
      expect(summaryOf(request)).toMatch(/2 important findings.*Why line 5 breaks.*better.*Why line 30 breaks/s);
    });

    it("on a renamed file's added, unchanged and removed lines", async () => {
      const files = { 'app.ts': null, 'new name.ts': CHANGED };
      const findings = [
        finding(5, { path: 'new name.ts' }),
        finding(7, { path: 'new name.ts' }),
        finding(30, { side: 'old' }),
      ];
      const expected = [
        [5, 'new'],
        [7, 'new'],
        [30, 'old'],
      ].map(([line, side]) => ({ path: 'new name.ts', line, side }));
      const { repo, request } = open({ files });
      await review(request, reviewers(findings));
      expect(placesOf(request)).toEqual(expected);
      if (onGitHub) return; // which takes or refuses a review whole

      const another = repo.request({ files });
      bot.forge.failNext(POST_INLINE, 400);
      await review(another, reviewers(findings));
      expect(placesOf(another)).toEqual(expected.slice(1));
      expect(summaryOf(another)).toContain('Why line 5 breaks.');
    });

    it('a suggestion that replaces exactly its lines, or else prose', async () => {
      const { request } = open();
      const fenced = 'const doc = `\n```js\nrun()\n```\n`;';
      const long = numbered(500, 'long');
      const findings = [
        finding(4, { end_line: 5, suggestion: fenced }),
        finding(27, { suggestion: long }),
        finding(30, { suggestion: 'line 29\nrepeats the line above' }),
        finding(32, { suggestion: 'judged wrong' }),
      ];
      await review(request, reviewers(findings, { judge: ({ id }) => id === 4 && { bad_suggestion: true } }));
      const [first, second, ...prose] = inlineOf(request);
      expect(request.applySuggestion(first!)).toBe(CHANGED.replace('line 4\nchanged 5', fenced));
      expect(request.applySuggestion(second!)).toBe(CHANGED.replace('line 27\n', long));
      expect(prose.map(({ body }) => /```(.*)\n([^`]*)\n```/.exec(body)!.slice(1))).toEqual([
        ['', 'line 29\nrepeats the line above'],
        ['', 'judged wrong'],
      ]);
    });

    it('a summary of its own beside a pasted marker, which it neither believes nor touches', async () => {
      const { repo, request: original } = open();
      await review(original, reviewers([finding(5)]));
      const request = repo.request({ files: { 'app.ts': CHANGED } });
      const summary = await request.comment(original.botComments().at(-1)!.body);
      const thread = await request.comment(inlineOf(original)[0]!.body, { inline: { path: 'app.ts', line: 5 } });
      await review(request, reviewers([finding(5)]));
      expect(inlineOf(request)).toHaveLength(1);
      expect(summaryOf(request)).toContain('1 file reviewed');
      expect([summary.comment, thread.comment]).toMatchObject([{ edits: 0 }, { edits: 0, resolved: false }]);
    });

    it('the review, though it may not set a status', async () => {
      const { request } = open();
      bot.forge.failNext(/check-runs$|\/statuses\//, 403, { times: onGitHub ? 4 : 1 });
      await review(request, reviewers([finding(5)]));
      expect(inlineOf(request)).toHaveLength(1);
      expect(summaryOf(request)).toMatch(/^### Code review: 1 important finding/);
    });

    it('within min_severity, max_inline and ignore, as the default branch sets them', async () => {
      const { request } = open({
        base: { '.daiv.yml': 'review: { min_severity: suggestion, max_inline: 1, ignore: [legacy/*] }\n' },
        files: { 'app.ts': CHANGED, 'legacy/a/b.ts': 'ignored text\n', '.daiv.yml': 'review: { ignore: ["*"] }\n' },
      });
      const findings = [
        finding(4, { severity: 'suggestion' }),
        finding(5, { severity: 'question' }),
        finding(30, { severity: 'critical' }),
        finding(1, { path: 'legacy/a/b.ts' }),
      ];
      await review(request, reviewers(findings));
      expect(placesOf(request)).toMatchObject([{ line: 30 }]);
      const summary = summaryOf(request);
      expect(summary).toMatch(
        /instructions for AI agents.*`\.daiv\.yml`.*Fault at 30.*<summary>1 more finding<.*Why line 4 breaks/s,
      );
      expect(summary).toContain('**Skipped (review.ignore)**\n\n- `legacy/a/b.ts`');
      expect(summary).not.toMatch(/Fault at [15]/);
      expect(lastPack()).not.toContain('ignored text');
    });
  });

  describe('covers', () => {
    it("more files than the platform's diff API returns, and source that sorts after a huge generated file", async () => {
      const generated = `// Code generated by a tool. DO NOT EDIT.\n${numbered(20_000)}`;
      const many = Array.from({ length: 3100 }, (_, index) => `m/${index}.c`);
      const { request } = open({
        base: { 'a.go': generated },
        files: {
          'a.go': generated.replace(/line (?=\d{3})/g, 'regenerated '),
          ...Object.fromEntries(many.map((path) => [path, 'x\n'])),
          'z.ts': 'small source\n',
        },
      });
      await review(request, reviewers());
      const packs = [...new Set(bot.model.calls.map(packOf))].join('\n');
      expect([...packs.matchAll(/^## (\S+)/gm)].map(([, path]) => path).sort()).toEqual([...many, 'z.ts'].sort());
      expect(summaryOf(request)).toMatch(
        /No findings.*3,101 files reviewed, 1 skipped.*Skipped \(generated\)\*\*\n\n- `a.go`/s,
      );
    });

    it('an amendment but not a rebase, and everything again when asked', async () => {
      const { repo, request } = open({ files: { 'app.ts': CHANGED, 'other.ts': 'other\n' } });
      await review(request, reviewers());
      await request.push({ 'app.ts': CHANGED.replace('changed 30', 'amended 30') }, { amend: true });
      expect(await review(request, reviewers())).toEqual([expect.stringMatching(/^No findings\. See \[the summary\]/)]);
      expect(lastPack()).toContain('30+amended 30');
      expect(lastPack()).not.toMatch(/changed 5|1\+other/);

      repo.commit({ 'app.ts': APP.replace('line 15\n', 'line 15\nfrom main\n') });
      await request.rebase();
      await review(request, reviewers());
      expect(seats()).toEqual([]);
      expect(summaryOf(request)).toMatch(
        new RegExp(`No findings.*${request.head.slice(0, 7)}: 0 files reviewed, 2 unchanged`, 's'),
      );

      await review(request, reviewers(), '/code-review full, and mind the locking');
      expect(lastPack()).toMatch(/5\+changed 5.*31\+amended 30.*1\+other.*\nand mind the locking$/s);
      expect(lastPack()).not.toContain('from main');
      expect(summaryOf(request).match(/### Code review/g)).toHaveLength(1);
    });
  });

  describe('never says "No findings"', () => {
    it('from memory, after a review that was narrowed or when half of the change is taken out', async () => {
      const { request } = open({ files: { 'app.ts': CHANGED, 'helper.ts': 'helper\n' } });
      await review(request, reviewers(), '/code-review only the spelling');
      await review(request, reviewers());
      expect(summaryOf(request)).toContain('2 files reviewed');
      await request.push({ 'helper.ts': null });
      await review(request, reviewers([finding(5)]));
      expect(summaryOf(request)).toContain('1 important finding');
    });

    it('from memory, after a push that takes one file out and edits another', async () => {
      const { request } = open({ files: { 'app.ts': CHANGED, 'helper.ts': 'helper\n', 'other.ts': 'other\n' } });
      await review(request, reviewers());
      await request.push({ 'helper.ts': null, 'other.ts': 'edited\n' });
      await review(request, reviewers());
      expect(lastPack()).toMatch(/5\+changed 5.*1\+edited/s);
    });

    it('when the model returns nothing, and covers what was missed next time', async () => {
      const { repo, request } = open();
      await review(request, () => '');
      expect(summaryOf(request)).toMatch(
        /^### Code review: failed\n.*the model kept returning nothing.*1 file not covered/s,
      );
      expect(repo.statuses(request.head)).toMatchObject([{ state: onGitHub ? 'failure' : 'failed' }]);
      await review(request, reviewers());
      expect(summaryOf(request)).toMatch(/No findings.*1 file reviewed/s);
      expect(repo.statuses(request.head)).toMatchObject([{ state: 'success' }]);
    });

    it('when posting is forbidden', async () => {
      const { repo, request } = open();
      bot.forge.failNext(POST_INLINE, 403);
      await review(request, reviewers([finding(5)]));
      expect(summaryOf(request)).toMatch(
        /incomplete, with 1 important finding.*Why line 5 breaks.*could not be posted inline.*403/s,
      );
      expect(summaryOf(request)).not.toContain('not covered');

      const another = repo.request({ files: { 'app.ts': edited(APP, 1) } });
      bot.forge.failNext(/^POST .*\/(issues\/\d+\/comments|merge_requests\/\d+\/notes)$/, 403);
      expect(await review(another, reviewers())).toEqual([expect.stringMatching(/This run failed.*403/)]);
      for (const { head } of [request, another])
        expect(repo.statuses(head)).toMatchObject([{ state: onGitHub ? 'failure' : 'failed' }]);
    });

    it('when it is stopped', async () => {
      const { repo, request } = open();
      bot.model.script = () => ({ ...report(), after: gate().opened });
      await request.comment('/code-review');
      await until(() => bot.model.calls.length > 0);
      expect(await bot.say(request, '/stop')).toContain('Stopped, as asked.');
      expect(summaryOf(request)).toBe('');
      expect(repo.statuses(request.head).map(({ state }) => state)).toEqual(onGitHub ? ['cancelled'] : []);
    });
  });
});
