import { code } from '../base/markdown.ts';
import { type Finding, type Posted, placeOf } from './types.ts';

// A finding that is only in the summary has no thread to resolve, so a command names it by its place.

export function isDismissal(words: string): boolean {
  return /^dismiss\b/i.test(words);
}

export function howToDismiss(example: Finding): string {
  return `To dismiss a finding that has no thread, name its place: ${code(`/code-review dismiss ${placeOf(example)}`)}`;
}

/** The findings without a thread whose place is among the words, with or without its last line. */
export function namedIn(words: string, findings: Posted[]): Posted[] {
  const spaced = (text: string): string => ` ${text} `.replace(/(?:[\s`,;()]|\.(?=\s))+/g, ' ');
  const isNamed = (place: string): boolean => spaced(words).includes(spaced(place));
  return findings.filter(
    (finding) =>
      !finding.inline &&
      finding.state !== 'fixed' &&
      [placeOf(finding), `${finding.path}:${finding.line}`].some(isNamed),
  );
}

export function whyNoneNamed(findings: Posted[]): string {
  const example = findings.find(({ inline, state }) => !inline && state === 'open');
  const others = example ? howToDismiss(example) : 'No finding here lacks one.';
  return `Nothing was dismissed. To dismiss a finding that has a thread, resolve that. ${others}`;
}
