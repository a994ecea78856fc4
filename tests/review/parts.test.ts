import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { MAX_SUMMARY_DATA } from '../../src/forge/review.ts';
import { intoBatches } from '../../src/review/batches.ts';
import { encodeMemory, recall } from '../../src/review/memory.ts';
import { patchIds, unreviewed } from '../../src/review/scope.ts';
import { applyVerdicts } from '../../src/review/verify.ts';
import { finding } from './reviewers.ts';

const added = (path: string, count: number): any => {
  const lines = Array.from({ length: count }, (_, index) => ({
    type: 'added',
    text: `${path} line ${index}`,
    oldLine: 1,
    newLine: index + 1,
  }));
  return {
    path,
    oldPath: path,
    status: 'added',
    kind: 'text',
    additions: count,
    deletions: 0,
    hunks: [{ heading: '', lines }],
  };
};

describe('verdicts', () => {
  const fresh: any[] = [finding(1, { suggestion: 'code' }), finding(2, { severity: 'critical' })];
  const earlier: any[] = [finding(3, { state: 'open' }), finding(4, { state: 'dismissed' })];
  const keep = (id: number) => ({ id, keep: true, reason: 'It holds.' });
  const drop = (id: number, duplicate_of?: number, reason = 'Guarded.') => ({ id, keep: false, reason, duplicate_of });

  it.each([
    ['refute on evidence', [drop(1), keep(2)], ['refuted: Guarded.', 'verified']],
    ['refute nothing without a reason or a verdict', [drop(1, undefined, ' ')], ['unverified', 'unverified']],
    ['read a duplicate of 0 as none', [drop(1, 0), keep(2)], ['refuted: Guarded.', 'verified']],
    ['lose nothing to a duplicate of itself or of nothing', [drop(1, 1), drop(2, 9)], ['unverified', 'unverified']],
    ['keep one of two mutual duplicates', [drop(1, 2), drop(2, 1)], ['unverified', 'a duplicate']],
    ['drop the duplicate of a refuted finding', [drop(1), drop(2, 1)], ['refuted: Guarded.', 'refuted: Guarded.']],
    [
      'match them whichever way round they are given',
      [keep(1), keep(2), drop(3, 1), drop(4, 2)],
      ['it was posted before', 'it was dismissed before'],
    ],
    ['match earlier findings', [drop(1, 3), drop(2, 4)], ['it was posted before', 'it was dismissed before']],
    [
      'keep the duplicate of a finding that they call fixed',
      [drop(1, 3), keep(2), drop(3)],
      ['unverified', 'verified'],
    ],
  ])('%s', (_, verdicts, expected) => {
    const { results } = applyVerdicts(fresh, earlier, verdicts);
    expect(results.map(({ finding, reason }) => reason ?? (finding.verified ? 'verified' : 'unverified'))).toEqual(
      expected,
    );
  });

  it('give merged findings the higher severity, and only a verified one its button', () => {
    const first = (verdicts) => applyVerdicts(fresh, [], verdicts).results[0]!.finding;
    expect(first([keep(1), drop(2, 1)])).toMatchObject({ severity: 'critical', suggestion: 'code' });
    expect(first([])).toMatchObject({
      severity: 'important',
      suggestion: undefined,
      body: expect.stringContaining('code'),
    });
  });

  it('call only open findings fixed', () => {
    expect(applyVerdicts(fresh, earlier, [drop(3), drop(4)]).fixed).toEqual([earlier[0]]);
  });
});

describe('batches', () => {
  it('hold every line once, within their size', () => {
    const sizes = fc.array(fc.nat(400), { maxLength: 12 });
    const property = fc.property(sizes, fc.integer({ min: 1500, max: 6000 }), (counts, maxChars) => {
      const files = counts.map((count, index) => added(`f${index}.ts`, count));
      const batches = intoBatches(files, maxChars).map((batch) => batch.map(({ text }) => text));
      for (const texts of batches) expect(texts.join('').length).toBeLessThanOrEqual(maxChars);
      const sent =
        batches
          .flat()
          .join('\n')
          .match(/f\d+\.ts line \d+/g) ?? [];
      expect(sent.sort()).toEqual(files.flatMap(({ hunks }) => hunks[0].lines.map(({ text }) => text)).sort());
    });
    fc.assert(property, { seed: 3, numRuns: 60 });
  });

  it('split a line that is longer than a batch', () => {
    const file = added('plot.ipynb', 3);
    file.hunks[0].lines[1].text = 'Z'.repeat(10_000);
    const texts = intoBatches([file], 2000).map((batch) => batch.map(({ text }) => text).join(''));
    expect(Math.max(...texts.map(({ length }) => length))).toBeLessThanOrEqual(2000);
    expect(texts.join('').match(/Z/g)).toHaveLength(10_000);
  });

  it('put a test with its subject', () => {
    const files = ['src/a.py', 'src/b.ts', 'tests/b.test.ts', 'tests/test_a.py'].map((path) => added(path, 20));
    expect(intoBatches(files, 1400).map((batch) => batch.map(({ file }) => file.path))).toEqual([
      ['src/a.py', 'tests/test_a.py'],
      ['src/b.ts', 'tests/b.test.ts'],
    ]);
  });
});

describe('memory', () => {
  it('still knows 3,000 reviewed files when it has no room for their hunks', () => {
    const files = Array.from({ length: 3000 }, (_, index) => added(`${index}.ts`, 1));
    const data = encodeMemory({ covered: patchIds(files), findings: [] }, (text) => text);
    expect(data.length).toBeLessThanOrEqual(MAX_SUMMARY_DATA);
    const covered = new Set(recall(data, []).covered);
    expect(files.filter((file) => unreviewed(file, covered))).toEqual([]);
  });

  it('sees a dismissal on a thread that it did not know was posted, and on one whose summary is gone', () => {
    const posted: any = finding(5, {
      key: 'k',
      url: '',
      inline: false,
      state: 'open',
      endLine: 5,
      side: 'new',
      detector: 'd',
      verified: true,
    });
    const thread: any = {
      key: 'k',
      url: 'u',
      path: 'app.ts',
      line: 6,
      text: '**Critical: Title**\n\nBody.',
      resolved: true,
    };
    const data = encodeMemory({ covered: [], findings: [posted] }, (text) => text);
    expect(recall(data, [thread]).findings).toMatchObject([{ state: 'dismissed', line: 6, title: 'Fault at 5' }]);
    expect(recall('damaged', [thread]).findings).toMatchObject([
      { state: 'dismissed', severity: 'critical', title: 'Title', body: 'Body.' },
    ]);
  });
});
