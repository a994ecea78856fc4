import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import type { Redact } from '../base/secrets.ts';
import { abridge, clip } from '../base/text.ts';
import { SEVERITIES } from '../config/repository.ts';
import { MAX_SUMMARY_DATA, type ReviewThread } from '../forge/review.ts';
import type { Memory, Posted } from './types.ts';

// A review's memory is hidden in its summary, so that the server and `daiv review --post` share it.

const MAX_INFLATED_BYTES = 8 * 1024 * 1024;

const posted = z.object({
  key: z.string(),
  url: z.string(),
  inline: z.boolean(),
  state: z.enum(['open', 'dismissed', 'fixed']),
  closed: z.boolean().optional(),
  path: z.string(),
  line: z.number(),
  endLine: z.number(),
  side: z.enum(['old', 'new']),
  severity: z.enum(SEVERITIES),
  title: z.string(),
  body: z.string(),
  confidence: z.number(),
  detector: z.string(),
  verified: z.boolean(),
  lineId: z.string().optional(),
});

const stored = z.object({
  version: z.literal(1),
  commit: z.string().optional(),
  covered: z.array(z.string()),
  findings: z.array(posted),
});

/** What does not fit is shed, in the order of what it costs to lose: detail, then coverage (which is reviewed again). */
export function encodeMemory({ commit, covered, findings }: Memory, redact: Redact): string {
  const encode = (bodyChars: number, ids: string[], kept: Posted[]): string => {
    const slim = kept.map((finding) => ({
      ...posted.parse(finding),
      title: redact(finding.title),
      body: finding.inline || finding.state === 'fixed' ? '' : clip(redact(finding.body), bodyChars),
    }));
    return deflateRawSync(JSON.stringify({ version: 1, commit, covered: ids, findings: slim })).toString('base64url');
  };
  let data = encode(Number.POSITIVE_INFINITY, covered, findings);
  for (let share = 1; data.length > MAX_SUMMARY_DATA; share *= 0.8) {
    const first = <Item>(items: Item[], part: number): Item[] => items.slice(0, Math.floor(items.length * part));
    data = encode(400, first(covered, share), first(findings, Math.min(1, share * 16)));
  }
  return data;
}

/** The threads say what people have since done with each finding. `dismissing` has the keys of those without one. */
export function recall(data: string | undefined, threads: ReviewThread[], dismissing: string[] = []): Memory {
  const { commit, covered, findings } = decode(data);
  const byKey = new Map(threads.map((thread) => [thread.key, thread]));
  const known = findings.map((finding): Posted => {
    if (dismissing.includes(finding.key)) return { ...finding, state: 'dismissed' };
    const thread = byKey.get(finding.key);
    const isReopened = finding.closed && thread?.resolved === false;
    if ((finding.state === 'fixed' && !isReopened) || !(finding.inline || thread)) return finding;
    return thread ? withThread(finding, thread) : { ...finding, state: 'dismissed' };
  });
  // A thread that the summary does not know: the summary was deleted, or a crash came between the two.
  const unknown = threads.filter(({ key }) => !findings.some((finding) => finding.key === key));
  return { commit, covered, findings: [...known, ...unknown.map((thread) => withThread(fromText(thread), thread))] };
}

function decode(data: string | undefined): Memory {
  try {
    const json = inflateRawSync(Buffer.from(data ?? '', 'base64url'), { maxOutputLength: MAX_INFLATED_BYTES });
    return stored.parse(JSON.parse(json.toString()));
  } catch {
    return { covered: [], findings: [] }; // everything is reviewed again
  }
}

function withThread(
  finding: Posted,
  { url, line, text, resolved, resolvedByStranger, downvoted }: ReviewThread,
): Posted {
  const shift = line === null ? 0 : line - finding.endLine;
  const body = text.slice(text.indexOf('\n') + 1).trim();
  return {
    ...finding,
    url,
    body,
    inline: true,
    line: finding.line + shift,
    endLine: finding.endLine + shift,
    state: (resolved && !resolvedByStranger) || downvoted ? 'dismissed' : 'open',
  };
}

function fromText({ key, url, path, text }: ReviewThread): Posted {
  const [, label = '', title = text] = /^\*\*(\w+)[^:]*: (.*)\*\*/.exec(text) ?? [];
  const severity = SEVERITIES.find((name) => name === label.toLowerCase()) ?? 'important';
  const unknown = { line: 1, endLine: 1, side: 'new', confidence: 0, detector: '', verified: true, body: '' } as const;
  return { ...unknown, key, url, path, severity, title: abridge(title, 160), inline: true, state: 'open' };
}
