import { bullets, code, literal, quote, table } from '../base/markdown.ts';
import { abridge, plural } from '../base/text.ts';
import type { Summary } from '../forge/review.ts';
import { howToDismiss } from './dismissal.ts';
import { type Finding, type Posted, placeOf, type Review } from './types.ts';
import { failures, filesByOutcome, headline, label, tally } from './wording.ts';

const PATHS_PER_LINE = 25;
const MAX_DROPPED_LISTED = 30;

/** One line, for a title or a failure. It may hold inline code, and all else in it is text. */
function oneLine(text: string): string {
  return text
    .replace(/\s*\n(- )?/g, ' ')
    .split(/(`[^`]+`)/)
    .map((piece, index) => (index % 2 ? piece : literal(piece)))
    .join('');
}

export function inlineText(finding: Finding): string {
  return `**${label(finding)}: ${oneLine(finding.title)}**\n\n${finding.body}`;
}

export interface SummaryOptions {
  commit: string;
  /** Every finding that stands, most severe first. Those without a thread are given in full. */
  open: (Finding & Partial<Pick<Posted, 'url' | 'inline'>>)[];
  /** How many no longer stand because people dismissed them. */
  dismissed?: number;
  /** How many are shown before the rest fold away. */
  shown: number;
  /** What could not be done on the platform. */
  notes: string[];
}

export function summaryOf(
  review: Review,
  { commit, open, dismissed = 0, shown, notes }: SummaryOptions,
): Omit<Summary, 'data'> {
  const entries = open.map((finding) => {
    const title = finding.url ? `[${oneLine(finding.title)}](<${finding.url}>)` : oneLine(finding.title);
    const line = `**${label(finding)}:** ${title} (${code(placeOf(finding))})`;
    return finding.inline ? line : `${line}\n${quote(finding.body).replace(/^/gm, '  ')}`;
  });
  const stillOpen = open.length - review.findings.length;
  const news = [
    review.fixed.length > 0 && `${review.fixed.length} fixed`,
    (stillOpen > 0 || review.fixed.length > 0) && `${review.findings.length || 'nothing'} new`,
  ].filter(Boolean);
  const missed = review.files.filter(({ status }) => status === 'failed').length;
  const remedy = review.detectors.some(({ status }) => status === 'failed')
    ? 'Comment `/code-review` to cover what was missed.'
    : 'The receipt says why.';
  const threadless = open.find(({ inline }) => inline === false);
  const text = [
    `### Code review: ${headline(review, open).replace(/^Review /, '')}`,
    news.length > 0 && `Since the last review: ${news.join(', ')}.`,
    dismissed > 0 && `${plural(dismissed, 'earlier finding')} dismissed.`,
    review.instructionFiles.length > 0 &&
      `**This change edits instructions for AI agents.** Read them yourself: ${review.instructionFiles.map(code).join(', ')}`,
    shown > 0 && bullets(entries.slice(0, shown)),
    threadless && howToDismiss(threadless),
    ...failures(review).map(oneLine),
    missed > 0 && `**${plural(missed, 'file')} not covered.** ${remedy}`,
    ...notes.map(literal),
  ];
  const more = entries.slice(shown);
  return {
    text: text.filter(Boolean).join('\n\n'),
    folds: [
      ...(more.length > 0
        ? [{ summary: plural(more.length, shown > 0 ? 'more finding' : 'finding'), text: bullets(more) }]
        : []),
      { summary: `Receipt for ${commit.slice(0, 7)}: ${tally(review)}`, text: receipt(review, commit) },
    ],
  };
}

function receipt({ detectors, verifier, files, dropped }: Review, commit: string): string {
  const agents = [...detectors, verifier].map(({ name, model, status, reason }) => [
    code(name),
    model ? code(model) : '',
    oneLine(reason ? `${status}: ${reason}` : status),
  ]);
  const lists = [...filesByOutcome(files)].map(([outcome, group]) => {
    const lines = Array.from({ length: Math.ceil(group.length / PATHS_PER_LINE) }, (_, index) =>
      group
        .slice(index * PATHS_PER_LINE, (index + 1) * PATHS_PER_LINE)
        .map(({ path }) => code(path))
        .join(', '),
    );
    return `**${literal(outcome)}**\n\n${bullets(lines)}`;
  });
  // By place and cause alone: repeating their words would bring back the noise that dropping them removed.
  const drops = dropped
    .slice(0, MAX_DROPPED_LISTED)
    .map(
      ({ finding, reason }) =>
        `${code(finding.detector)} on ${code(abridge(placeOf(finding), 200))}: ${literal(abridge(reason, 200))}`,
    );
  return [
    `Commit ${code(commit)}`,
    table(['Detector', 'Model', 'Outcome'], agents),
    ...lists,
    ...(drops.length > 0 ? [`**${plural(dropped.length, 'report')} dropped**\n\n${bullets(drops)}`] : []),
  ].join('\n\n');
}

/** A summary as later prompts quote it. */
export function withoutReceipt(body: string): string {
  return body.replace(/<details>\n<summary>Receipt for \w{7}: .*/s, '').trim();
}
