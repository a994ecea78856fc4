import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { RunContext } from '../../agent/agent.ts';
import { describeUsage, NO_USAGE } from '../../agent/usage.ts';
import { messageOf } from '../../base/errors.ts';
import { abridge, duration, plural } from '../../base/text.ts';
import { chanceOfHit, type Result, score, type Target } from '../../review/eval/score.ts';
import type { CaseResult } from '../../review/eval/totals.ts';
import { review } from '../../review/review.ts';
import { shortHash } from '../../review/scope.ts';
import { fileTools } from '../../tools/files.ts';
import { trackedPaths } from '../../workspace/tracked.ts';
import { checkOut } from '../../workspace/work-trees.ts';
import type { Bench, Planned, PlannedReview } from './plan.ts';

/** One review at a time, so that none slows another, and case by case, so that an early end leaves whole pairs. */
export async function replay(planned: Planned[], within: number, bench: Bench): Promise<CaseResult[]> {
  const { run, say } = bench;
  const whyStop = async (): Promise<string | undefined> => (run.signal.aborted ? 'cancelled' : run.budget.exhausted());
  const cases: CaseResult[] = [];
  for (const [index, each] of planned.entries()) {
    const { known, change, quoted, reviews } = each;
    const target = { files: change.files, expect: known.expect, within };
    if (!(await whyStop())) say(`[${index + 1}/${planned.length}] ${abridge(known.name, 100)}`);
    const results: Result[] = [];
    for (const one of reviews) {
      const reason = await whyStop();
      const result = reason ? unscored('not run', reason) : await reviewOnce(each, one, target, bench);
      results.push(result);
      if (!reason) say(`  ${reviews.length > 1 ? `${one.side.label}: ` : ''}${progressOf(result, run)}`);
    }
    cases.push({ ...known, chanceOfHit: chanceOfHit(target), quoted, results });
  }
  return cases;
}

function unscored(outcome: Result['outcome'], reason: string): Result {
  return { outcome, reason, findings: [], usage: NO_USAGE, durationMs: 0 };
}

function progressOf({ outcome, findings, durationMs }: Result, { budget }: RunContext): string {
  return `${outcome}, ${plural(findings.length, 'finding')}, ${duration(durationMs)}. So far: ${describeUsage(budget.total())}`;
}

/** The tools get the files of `head` alone. They cannot read git's folder, and there is no shell. */
async function reviewOnce(
  { known, repository, change }: Planned,
  { project, options }: PlannedReview,
  target: Target,
  { git, scratch, environment, run }: Bench,
): Promise<Result> {
  const mirror = repository.gitDir;
  try {
    const pool = join(scratch, `trees-${shortHash(mirror)}`);
    const tree = await checkOut({ git, mirror, pool, tracked: trackedPaths(git), log: run.log }, known.head);
    const reviewer = { project, limits: environment.settings.limits, tools: fileTools(tree.root, git).read };
    return score(await review(change, reviewer, options, isolated(run)).finally(tree.release), target);
  } catch (error) {
    // Whatever ends one review, the others have been paid for.
    return unscored('incomplete', run.signal.aborted ? 'cancelled' : messageOf(error));
  }
}

/**
 * No fallback model answers, since its work would be put down to the one being measured. And each review's prompt
 * starts differently, or the second of a pair would look cheaper for reading what the first had cached.
 */
function isolated(run: RunContext): RunContext {
  const heading = `Review ${randomUUID().slice(0, 8)}\n\n`;
  return {
    ...run,
    warming: new Map(),
    models: {
      ...run.models,
      complete: ([first], request) => run.models.complete([first], { ...request, system: heading + request.system }),
    },
  };
}
