import manifest from '../../package.json' with { type: 'json' };
import type { Severity } from '../config/repository.ts';
import { reportJson, reportText } from '../review/report.ts';
import { reportSarif } from '../review/sarif.ts';
import { isAtLeast } from '../review/types.ts';
import { choiceOf, findRoot, type LocalOptions } from './local.ts';
import { loadLocalEnvironment } from './local-environment.ts';
import { withLocalRun } from './local-run.ts';
import { reviewCheckout } from './review-checkout.ts';
import { printable, printJson, printResult } from './terminal.ts';

export interface ReviewFlags extends LocalOptions {
  base?: string;
  allDetectors?: boolean;
  sarif?: boolean;
  failOn?: Severity;
  post?: boolean;
  full?: boolean;
  focus?: string;
}

export async function review(url: string | undefined, flags: ReviewFlags): Promise<number> {
  const environment = await loadLocalEnvironment(flags);
  const dir = findRoot(flags.repo);
  const options = { ...flags, choice: choiceOf(flags), steer: flags.focus, full: flags.full || Boolean(flags.focus) };
  const { review, findings, note } = await withLocalRun(environment, dir, async (run) => {
    if (url) return (await import('./review-url.ts')).reviewUrl(environment, { ...options, url }, run);
    const review = await reviewCheckout(environment, { ...options, dir }, run);
    return { review, findings: review.findings, note: `Compared with ${review.against}` };
  });

  if (note) process.stderr.write(`${printable(note)}\n`);
  if (flags.json) printJson(reportJson(review, findings));
  else if (flags.sarif) printJson(reportSarif(review, findings, manifest.version));
  else printResult(reportText(review, findings));
  const { failOn } = flags;
  return review.status !== 'complete' || (failOn && findings.some(({ severity }) => isAtLeast(severity, failOn)))
    ? 1
    : 0;
}
