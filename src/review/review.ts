import PQueue from 'p-queue';
import type { RunContext } from '../agent/agent.ts';
import { CHARS_PER_TOKEN } from '../agent/session.ts';
import { addUsage, NO_USAGE } from '../agent/usage.ts';
import { UserError } from '../base/errors.ts';
import { intoBatches, type Piece } from './batches.ts';
import { type Checked, check } from './check.ts';
import { instructsAgents, skipReasons, TURNED_BINARY } from './classify.ts';
import { type Attendance, detectorCoverage, fileCoverage, statusOf, UNCHANGED } from './coverage.ts';
import { chooseDetectors, type Detector, plainPass } from './detectors.ts';
import { pack, RULES_FILE, systemPrompt } from './pack.ts';
import { convene, type Panel } from './panel.ts';
import { changeId, hasShrunk, patchesAmong, patchIds, unreviewed } from './scope.ts';
import {
  bySeverity,
  type Change,
  type FileCoverage,
  type Memory,
  type Posted,
  type Review,
  type Reviewer,
} from './types.ts';
import { verify } from './verify.ts';

/** Models miss more as a diff grows, long before it fills their window. */
const MAX_BATCH_CHARS = 100_000;
/** The rest of the window is for the instructions, and for what the tools return. */
const WINDOW_SHARE = 0.3;
const BATCHES_AT_ONCE = 3;
const MAX_RULES_BYTES = 256 * 1024;

export interface ReviewOptions {
  memory?: Memory;
  /** Reviews again what `memory` says is covered. */
  full?: boolean;
  steer?: string;
  allDetectors?: boolean;
  /** One reviewer and no verifier: the baseline against which the detectors are measured. */
  plain?: boolean;
}

interface BatchResult {
  attendance: Attendance[];
  verifier?: Attendance;
  results: Checked[];
  fixed: Posted[];
}

/** Scope, pack, detect, check. Throws only when cancelled or misconfigured: a failing model shows in the coverage. */
export async function review(
  change: Change,
  reviewer: Reviewer,
  options: ReviewOptions,
  parent: RunContext,
): Promise<Review> {
  const { memory = { covered: [], findings: [] }, steer = '', plain = false } = options;
  const { project } = reviewer;
  const earlier = memory.findings.filter(({ state }) => state !== 'fixed');
  const startedAt = Date.now();
  let usage = NO_USAGE;
  const run: RunContext = {
    ...parent,
    emit(event) {
      if (event.type === 'usage') usage = addUsage(usage, event.usage);
      parent.emit(event);
    },
  };

  const { rules, attributes } = await readRules(project);
  const skipped = await skipReasons(change, project.config, attributes);
  const covered = new Set(options.full || hasShrunk(change.files, memory.covered) ? [] : memory.covered);
  const { pending, leftOut } = scope(change, skipped, covered);
  const instructionFiles = [...new Set(change.files.flatMap(({ path, oldPath }) => [oldPath, path]))].filter((path) =>
    instructsAgents(path, project.config),
  );
  const detectors = plain ? [plainPass(project)] : chooseDetectors(project, rules, options.allDetectors ?? false);
  const batches = intoBatches(pending, batchChars(detectors, reviewer, run));
  const rechecked = changeId(change.files);
  const mayBeFixed = !memory.covered.includes(rechecked);
  // A push can fix a finding and leave nothing new for the detectors.
  if (batches.length === 0 && mayBeFixed) batches.push([]);

  const system = systemPrompt(project.context, rules);
  const homeOf = (path: string): number =>
    Math.max(
      0,
      batches.findIndex((batch) => batch.some(({ file }) => file.path === path)),
    );
  const slots = new PQueue({ concurrency: BATCHES_AT_ONCE });
  const work = batches.map((batch, index) => (): Promise<BatchResult> => {
    run.signal.throwIfAborted();
    const panel = convene(reviewer, system, pack(batch, { change, leftOut, instructionFiles, steer }), run);
    const toRecheck = earlier.filter(({ path }) => homeOf(path) === index);
    return reviewBatch({ batch, panel, detectors, change, reviewer, earlier, toRecheck, mayBeFixed, plain, run });
  });
  const finished = await slots.addAll(work).finally(() => {
    slots.clear();
    return slots.onIdle();
  });

  const attendance = finished.flatMap((batch) => batch.attendance);
  const files = fileCoverage(change.files, leftOut, attendance);
  const isCovered = files.map(({ status, reason }) => status === 'reviewed' || reason === UNCHANGED);
  const results = withoutRepeats(
    finished.flatMap((batch) => batch.results).sort((a, b) => bySeverity(a.finding, b.finding)),
  );
  const foundAgain = new Set(finished.flatMap((batch) => batch.results.map(({ known }) => known)));
  const verifier = detectorCoverage(
    'verifier',
    project.verifier,
    finished.flatMap((batch) => batch.verifier ?? []),
    'there was nothing to verify',
  );
  const idle = (reason: string): string => (pending.length === 0 ? 'there was nothing new to review' : reason);
  return {
    status: statusOf(attendance, files),
    findings: results.flatMap(({ finding, reason }) => (reason ? [] : [finding])),
    dropped: results.flatMap(({ finding, reason }) => (reason ? [{ finding, reason }] : [])),
    fixed: [...new Set(finished.flatMap((batch) => batch.fixed))].filter((old) => !foundAgain.has(old)),
    files,
    detectors: detectors.map(({ name, seat, otherwise }) =>
      detectorCoverage(name, seat?.models, attendance, idle(otherwise)),
    ),
    verifier,
    instructionFiles,
    covered: [
      ...(verifier.status === 'failed' ? [] : [rechecked]),
      // Words that steer a review may have narrowed it, so it vouches for nothing to the next.
      ...(steer ? patchesAmong(memory.covered) : patchIds(change.files.filter((_, index) => isCovered[index]))),
    ],
    usage,
    durationMs: Date.now() - startedAt,
  };
}

async function readRules({ files }: Reviewer['project']): Promise<{ rules: string; attributes: string }> {
  const [rules, attributes] = await files.read([RULES_FILE, '.gitattributes'], MAX_RULES_BYTES);
  if (
    rules?.outcome === 'too-large' ||
    rules?.outcome === 'not-a-file' ||
    (rules?.outcome === 'text' && rules.text.includes('\0'))
  ) {
    throw new UserError(`${RULES_FILE} cannot be read. Make it a regular UTF-8 file of at most 256 KB.`);
  }
  return {
    rules: rules?.outcome === 'text' ? rules.text.replaceAll('\r\n', '\n').trim() : '',
    attributes: attributes?.outcome === 'text' ? attributes.text : '',
  };
}

function scope(
  { files }: Change,
  skipped: Map<string, string>,
  covered: Set<string>,
): { pending: Change['files']; leftOut: FileCoverage[] } {
  const pending: Change['files'] = [];
  const leftOut: FileCoverage[] = [];
  for (const file of files) {
    const reason = skipped.get(file.path);
    const fresh = reason ? undefined : unreviewed(file, covered);
    if (fresh) pending.push(fresh);
    else
      leftOut.push({
        path: file.path,
        status: reason === TURNED_BINARY ? 'failed' : 'skipped',
        reason: reason ?? UNCHANGED,
      });
  }
  return { pending, leftOut };
}

function batchChars(detectors: Detector[], { project }: Reviewer, { models }: RunContext): number {
  const chains = [project.verifier, ...detectors.flatMap(({ seat }) => (seat ? [seat.models] : []))];
  const window = Math.min(...chains.map(([{ model }]) => models.contextWindow(model)));
  return Math.min(MAX_BATCH_CHARS, window * CHARS_PER_TOKEN * WINDOW_SHARE);
}

interface BatchOptions {
  batch: Piece[];
  panel: Panel;
  detectors: Detector[];
  change: Change;
  reviewer: Reviewer;
  earlier: Posted[];
  /** The earlier findings of which this batch decides whether they are fixed. */
  toRecheck: Posted[];
  /** False when the change is the one that they were last checked against, whatever a verifier says now. */
  mayBeFixed: boolean;
  plain: boolean;
  run: RunContext;
}

async function reviewBatch({
  batch,
  panel,
  detectors,
  change,
  reviewer,
  earlier,
  toRecheck,
  mayBeFixed,
  plain,
  run,
}: BatchOptions): Promise<BatchResult> {
  const { config, verifier } = reviewer.project;
  const limit = await run.budget.exhausted();
  const attendance: Attendance[] = [];
  const reports = await Promise.all(
    detectors.map(async ({ name, seat, appliesTo }) => {
      const paths = batch.map(({ file }) => file.path).filter(appliesTo);
      if (paths.length === 0) return [];
      const { items = [], ...sitting } =
        seat && !limit
          ? await panel(seat)
          : {
              failure:
                limit ?? 'review.extra_detectors names it, but no such file in .agents/subagents loads (see /agents)',
            };
      attendance.push({ name, paths, ...sitting });
      return items.map((item) => ({ item, name }));
    }),
  );

  const checked: Checked[] = [];
  for (const { item, name } of reports.flat()) checked.push(await check(item, name, change, config, earlier));
  const candidates = checked.flatMap(({ finding, reason }) => (reason ? [] : [finding]));
  // One that a detector has just found again is not fixed.
  const doubted = toRecheck.filter(
    (old) => mayBeFixed && old.state === 'open' && !checked.some(({ known }) => known === old),
  );
  if (plain || (candidates.length === 0 && doubted.length === 0)) return { attendance, results: checked, fixed: [] };

  const related = earlier.filter((old) => toRecheck.includes(old) || candidates.some(({ path }) => path === old.path));
  const { results, fixed, sitting } = await verify(panel, verifier, candidates, related, doubted);
  return {
    attendance,
    verifier: { name: 'verifier', paths: [], model: sitting.model, failure: sitting.failure },
    results: [...results, ...checked.filter(({ reason }) => reason)],
    fixed,
  };
}

/** For repeats that no verifier saw: across batches, or after it failed. */
function withoutRepeats(results: Checked[]): Checked[] {
  const seen = new Set<string>();
  return results.map(({ finding, reason }) => {
    const key = JSON.stringify([finding.path, finding.line, finding.title.toLowerCase()]);
    if (reason || seen.has(key)) return { finding, reason: reason ?? 'a duplicate' };
    seen.add(key);
    return { finding };
  });
}
