import { expect, test } from 'vitest';
import { fenced } from '../../src/base/fence.ts';
import { LeaseLost } from '../../src/store/runs.ts';
import { added, finding, reviewing } from './reviewing.ts';

test.each([
  ['github', 3],
  ['gitlab', 2],
] as const)(
  'on %s, a worker that freezes just past any check of its lease doubles no review',
  async (platform, count) => {
    let froze = true;
    for (let freezeAt = 0; froze; freezeAt++) {
      const { fake, request, review, post } = await reviewing(platform);
      await review.read(); // signs in, which the two workers here share
      async function publish() {
        await post(finding('k', added(7, 5)));
        await review.ensureSummary({ text: 'One finding.', folds: [], data: '' });
      }
      let checks = 0;
      froze = false;
      async function check() {
        if (froze) throw new LeaseLost();
        if (checks++ < freezeAt) return;
        froze = true;
        await fenced(async () => {}, publish);
      }
      await fenced(check, publish).catch(() => expect(froze).toBe(true));
      expect([request.botComments().length, request.pendingReview, fake.violations]).toEqual([count, undefined, []]);
      expect(froze || freezeAt > 1).toBe(true);
    }
  },
);
