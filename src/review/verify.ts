import { clip, tagged } from '../base/text.ts';
import type { ModelChain } from '../models/types.ts';
import { type Checked, isOnSameLine, whyKnown, withoutSuggestion } from './check.ts';
import earlierGuide from './earlier.md?raw';
import { JUDGE_FINDINGS, type Panel, type Sitting, type Verdict } from './panel.ts';
import { type Finding, isAtLeast, type Posted, placeOf } from './types.ts';
import guide from './verifier.md?raw';

const EARLIER_BODY_CHARS = 600;

export interface Verification {
  results: Checked[];
  fixed: Posted[];
  sitting: Sitting<Verdict>;
}

/** New findings are numbered from 1, and the earlier ones after them. Of those, only the `doubted` can be found fixed. */
export async function verify(
  panel: Panel,
  models: ModelChain,
  findings: Finding[],
  earlier: Posted[],
  doubted: Posted[],
): Promise<Verification> {
  const earlierIdsOn = (finding: Finding): string =>
    earlier.flatMap((old, index) => (isOnSameLine(old, finding) ? findings.length + index + 1 : [])).join();
  const describe = (finding: Finding, id: number, state?: string): string =>
    tagged(
      'finding',
      {
        id,
        at: placeOf(finding),
        side: finding.side === 'old' ? 'old' : undefined,
        severity: finding.severity,
        same_line_as: (!state && earlierIdsOn(finding)) || undefined,
        state,
      },
      [
        finding.title,
        state ? clip(finding.body, EARLIER_BODY_CHARS) : finding.body,
        !state && finding.suggestion && `Suggestion:\n${finding.suggestion}`,
      ]
        .filter(Boolean)
        .join('\n'),
    );
  const role = [
    'Verifier',
    ...(findings.length > 0 ? [guide.trim()] : []), // told to refute, it would close earlier findings that it doubts
    ...findings.map((finding, index) => describe(finding, index + 1)),
    ...(earlier.length > 0 ? [earlierGuide.trim()] : []),
    ...earlier.map((old, index) => describe(old, findings.length + index + 1, old.state)),
  ].join('\n\n');
  const sitting = await panel({ name: 'verifier', models, role, reportsWith: JUDGE_FINDINGS });
  return { ...applyVerdicts(findings, earlier, sitting.items, doubted), sitting };
}

/** Nothing is dropped without a reason, and of findings that are each other's duplicates one always stays. */
export function applyVerdicts(
  findings: Finding[],
  earlier: Posted[],
  verdicts: Verdict[],
  doubted = earlier.filter(({ state }) => state === 'open'),
): Omit<Verification, 'sitting'> {
  const byId = new Map(verdicts.map((verdict) => [verdict.id, verdict]));
  const refutation = (id: number): string | undefined => {
    const verdict = byId.get(id);
    // Models that fill in every field send 0 for "no duplicate".
    return verdict && !verdict.keep && !verdict.duplicate_of ? verdict.reason.trim() || undefined : undefined;
  };
  const earlierAt = (id: number): Posted | undefined => earlier[id - findings.length - 1];
  const fixed = earlier.filter((old, index) => doubted.includes(old) && refutation(findings.length + index + 1));

  function originalOf(id: number, seen: number[] = []): number {
    if (seen.includes(id)) return Math.min(...seen.slice(seen.indexOf(id)));
    // A verifier that finds the new wording clearer calls the earlier finding the duplicate. That one is posted already.
    const reworded = verdicts.find((verdict) => verdict.duplicate_of === id && earlierAt(verdict.id));
    const next = earlierAt(id) ? undefined : (reworded?.id ?? byId.get(id)?.duplicate_of);
    return next !== undefined && next >= 1 && next <= findings.length + earlier.length
      ? originalOf(next, [...seen, id])
      : id;
  }

  const results = findings.map((finding, index): Checked => {
    const verdict = byId.get(index + 1);
    const verified = verdict?.keep === true;
    return {
      finding: { ...finding, verified, ...((!verified || verdict.bad_suggestion) && withoutSuggestion(finding)) },
    };
  });
  for (const [index, result] of results.entries()) {
    const id = originalOf(index + 1);
    const [old, original, refuted] = [earlierAt(id), results[id - 1], refutation(id)];
    if (old) {
      if (!fixed.includes(old)) result.reason = whyKnown(old);
    } else if (refuted) {
      if (!result.finding.verified) result.reason = `refuted: ${refuted}`;
    } else if (original && original !== result) {
      result.reason = 'a duplicate';
      if (isAtLeast(result.finding.severity, original.finding.severity))
        original.finding.severity = result.finding.severity;
    }
  }
  return { results, fixed };
}
