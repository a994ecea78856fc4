import PQueue from 'p-queue';
import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.ts';
import { abridge, clip, plural, tagged } from '../base/text.ts';
import { withoutMarkers } from '../forge/marker.ts';
import { visibleText } from '../forge/prose.ts';
import type { TrackedItem } from '../forge/tracker.ts';
import type { Comment, Subject, User } from '../forge/types.ts';
import type { ForgeScope } from './forge.ts';

const LIMITS = { descriptionChars: 20_000, commentChars: 8000, pageChars: 30_000, titleChars: 200, results: 20 };
/** Each author's access takes a request of its own. */
const PARALLEL_READS = 5;

const kind = z.enum(['issue', 'request']);

const readable = (markdown: string, maxChars: number): string => visibleText(clip(withoutMarkers(markdown), maxChars));

function trusted({ isTrusted }: ForgeScope, all: { author: User | null }[]): Promise<boolean[]> {
  const queue = new PQueue({ concurrency: PARALLEL_READS });
  return queue.addAll(all.map((each) => async () => each.author !== null && isTrusted(each.author)));
}

function itemText({ subject, author, state }: TrackedItem, isTrusted: boolean | undefined, description = ''): string {
  const attributes = {
    number: subject.number,
    state,
    author: author?.username,
    labels: subject.labels.join(', ') || undefined,
    trust: isTrusted ? undefined : 'untrusted',
  };
  const title = abridge(visibleText(subject.title), LIMITS.titleChars);
  return tagged(subject.kind, attributes, `${title}\n\n${readable(description, LIMITS.descriptionChars)}`.trim());
}

function commentText({ author, anchor, body, internal }: Comment): string {
  const on = anchor && (anchor.line === null ? anchor.path : `${anchor.path}:${anchor.line}`);
  const attributes = { author: author?.username, on, visibility: internal ? 'internal' : undefined };
  return tagged('comment', attributes, readable(body, LIMITS.commentChars));
}

function pagesOf(parts: string[]): string[][] {
  const pages: string[][] = [];
  let room = 0;
  for (const part of parts) {
    if (part.length > room) {
      pages.push([]);
      room = LIMITS.pageChars;
    }
    pages.at(-1)?.push(part);
    room -= part.length;
  }
  return pages;
}

export function readTool(scope: ForgeScope): Tool {
  const { forge, place } = scope;
  const isOwn = ({ kind, number }: Subject): boolean => place?.subject.kind === kind && place.subject.number === number;

  return defineTool({
    name: 'forge_read',
    description: 'Read an issue or a pull/merge request of this repository, with its comments.',
    input: z.object({ kind, number: z.int().min(1), page: z.int().min(1).optional() }),
    async run({ kind, number, page = 1 }) {
      const item = await forge.tracker.show(kind, number);
      // A confidential issue is not told apart from one that does not exist.
      if (!item || (item.subject.confidential && !isOwn(item.subject))) {
        throw new Error(`This repository has no ${kind} ${number} that you may read. Find one with forge_search.`);
      }
      const { subject } = item;
      const seesInternal = isOwn(subject) && place?.comment?.internal;
      const all = (await forge.discussion(subject)).filter(({ internal }) => !internal || seesInternal);
      const [byTrusted, ...verdicts] = await trusted(scope, [item, ...all]);
      const shown = all.filter((_, index) => verdicts[index]);

      // The request is the text as it stood at the trigger: its author may have changed it since someone approved it.
      const { title, description } = isOwn(subject) && !byTrusted && place ? place.subject : subject;
      const opening = itemText({ ...item, subject: { ...subject, title } }, byTrusted, description);
      const pages = pagesOf([opening, ...shown.map(commentText)]);
      const parts = pages[page - 1];
      if (!parts) throw new Error(`There is no page ${page}: the last is ${pages.length}.`);
      if (page === 1 && shown.length < all.length) {
        parts.push(`[Left out: ${plural(all.length - shown.length, 'comment')} by people who may not trigger you.]`);
      }
      if (page < pages.length) parts.push(`[Page ${page} of ${pages.length}. Continue with page=${page + 1}.]`);
      return parts.join('\n');
    },
  });
}

export function searchTool(scope: ForgeScope): Tool {
  return defineTool({
    name: 'forge_search',
    description: "Search this repository's issues or requests for plain words (no qualifiers), latest first.",
    input: z.object({ kind, text: z.string(), state: z.enum(['open', 'closed']).optional() }),
    async run(search) {
      const found = await scope.forge.tracker.search({ ...search, limit: LIMITS.results + 1 });
      const shown = found.slice(0, LIMITS.results);
      const verdicts = await trusted(scope, shown);
      const parts = shown.map((item, index) => itemText(item, verdicts[index]));
      if (found.length > shown.length) parts.push('[There are more. Add words to narrow the search.]');
      return parts.join('\n') || 'Nothing has all of those words.';
    },
  });
}
