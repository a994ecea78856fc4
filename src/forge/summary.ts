import { undoIfOvertaken } from '../base/fence.ts';
import { found, retrying } from './http.ts';
import { markerOf } from './marker.ts';
import { type OutboundOptions, outbound } from './outbound.ts';
import { MAX_SUMMARY_DATA, type Summary } from './review.ts';

const KEY = 'review:summary';

export interface OwnComment {
  id: number;
  body: string;
}

/** A request's own conversation, outside the diff. */
export interface Conversation extends OutboundOptions {
  /** The bot's comments, oldest first. */
  ownComments(): Promise<OwnComment[]>;
  post(body: string): Promise<{ id: number }>;
  edit(id: number, body: string): Promise<unknown>;
  remove(id: number): Promise<unknown>;
  urlOf(id: number): string;
}

const partsAmong = (comments: OwnComment[]): OwnComment[] => comments.filter(({ body }) => markerOf(body)?.key === KEY);

/** An update that was cut short can leave older data in a later part, so the first counts. */
export function findSummary(
  comments: OwnComment[],
  { urlOf }: Conversation,
): { url: string; data: string } | undefined {
  const parts = partsAmong(comments);
  const data = parts.map(({ body }) => markerOf(body)?.data).find(Boolean) ?? '';
  return parts[0] && { url: urlOf(parts[0].id), data };
}

/** Removes a comment that was just posted, if another worker has taken over and posted the same. */
export function takeBackIfLate({ id, body }: OwnComment, { ownComments, remove }: Conversation): Promise<void> {
  return undoIfOvertaken(async () => {
    const late = markerOf(body);
    const others = (await ownComments()).flatMap((other) => (other.id === id ? [] : (markerOf(other.body) ?? [])));
    if (others.some(({ key, part }) => key === late?.key && part === late.part)) await found(remove(id));
  });
}

/** Each attempt starts from the comments that are there, so it does not matter how far the last one got. */
export async function ensureSummary(summary: Summary, conversation: Conversation): Promise<string> {
  if (summary.data.length > MAX_SUMMARY_DATA) throw new RangeError("A summary's hidden data is too long.");
  const { ownComments, post, edit, remove, urlOf } = conversation;
  const [top = '', ...others] = outbound({ ...summary, key: KEY }, conversation);

  async function write(body: string, existing: OwnComment | undefined): Promise<number> {
    if (existing?.body === body) return existing.id;
    if (existing && (await found(edit(existing.id, body)))) return existing.id;
    const { id } = await post(body);
    await takeBackIfLate({ id, body }, conversation);
    return id;
  }

  return retrying(async () => {
    const [first, ...later] = partsAmong(await ownComments());
    const id = await write(top, first);
    for (const body of others) await write(body, later.shift());
    for (const spare of later) await found(remove(spare.id));
    return urlOf(id);
  });
}
