import { undoIfOvertaken } from '../base/fence.ts';
import { found, retrying } from './http.ts';
import { type Marker, markerOf } from './marker.ts';
import { type OutboundOptions, outbound } from './outbound.ts';
import type { Answer, Comment, ForgeRepository, Place, Subject, User } from './types.ts';

/** One repository's comments. */
export interface Comments {
  list(subject: Subject): Promise<Comment[]>;
  /** Gives the new comment's id. */
  post(place: Place, body: string): Promise<string>;
  edit(subject: Subject, id: string, body: string): Promise<unknown>;
  remove(subject: Subject, id: string): Promise<unknown>;
}

interface Destination extends OutboundOptions {
  self(): Promise<User>;
  comments: Comments;
  /** The same, with calls that fail rather than wait. */
  hurried: Comments;
}

/** What is on the platform under one key. */
interface Posted {
  parts: number;
  /** The ids of provisional comments: one, unless a post that seemed lost arrived late. */
  provisional: string[];
}

/** What this process knows of one key. */
interface Slot {
  /** Writes take turns, so that an edit that is under way cannot land on the final answer. */
  turn: Promise<unknown>;
  /** Unset before the first look, and after a post that may or may not have arrived. */
  posted?: Posted;
  hasProvisional?: boolean;
  isClosed?: boolean;
}

export type Replies = Pick<ForgeRepository, 'reply' | 'withdraw'>;

export function createReplies(destination: Destination): Replies {
  const { self, comments, hurried } = destination;
  const slots = new Map<string, Slot>();

  function inTurn({ subject }: Place, key: string, write: (slot: Slot) => Promise<void>): Promise<void> {
    const name = `${subject.kind} ${subject.number} ${key}`;
    const slot = slots.get(name) ?? { turn: Promise.resolve() };
    slots.set(name, slot);
    const done = slot.turn.then(() => write(slot));
    slot.turn = done.catch(() => {});
    return done;
  }

  async function ownComments(
    { list }: Comments,
    { subject }: Place,
    key: string,
  ): Promise<(Marker & { id: string })[]> {
    const [bot, all] = await Promise.all([self(), list(subject)]);
    return all.flatMap(({ id, author, body }) => {
      const marker = author?.id === bot.id ? markerOf(body) : undefined;
      return marker?.key === key ? [{ id, ...marker }] : [];
    });
  }

  /** An answer whose last part is there is complete, even if the text now at hand has more parts. */
  async function look(via: Comments, place: Place, key: string): Promise<Posted> {
    const own = await ownComments(via, place, key);
    return {
      parts: Math.max(0, ...own.map(({ part, parts }) => (part === parts ? Number.POSITIVE_INFINITY : part))),
      provisional: own.filter(({ part }) => part === 0).map(({ id }) => id),
    };
  }

  async function post(via: Comments, place: Place, key: string, body: string): Promise<string> {
    const id = await via.post(place, body);
    await undoIfOvertaken(() => removeIfDoubled(place, key, id));
    return id;
  }

  async function removeIfDoubled(place: Place, key: string, id: string): Promise<void> {
    const own = await ownComments(comments, place, key);
    const late = own.find((comment) => comment.id === id);
    // The first part of an answer stands for a provisional comment too.
    if (late && own.some((other) => other !== late && other.part === (late.part || 1))) await removeAll(place, [id]);
  }

  async function showProgress(place: Place, answer: Answer, slot: Slot): Promise<void> {
    if (slot.isClosed) return;
    slot.hasProvisional = true;
    slot.posted ??= await look(hurried, place, answer.key);
    if (slot.posted.parts > 0) return;
    const [body = ''] = outbound(answer, destination);
    const [id] = slot.posted.provisional;
    if (id && (await found(hurried.edit(place.subject, id, body)))) return;
    slot.posted = undefined;
    slot.posted = { parts: 0, provisional: [await post(hurried, place, answer.key, body)] };
  }

  /** Posts each part once. After a failure that may have left a comment behind, it looks before it posts. */
  async function postAnswer(place: Place, answer: Answer, slot: Slot): Promise<void> {
    slot.isClosed = true;
    const mustLook = answer.mayExist || slot.hasProvisional;
    let posted: Posted = mustLook ? await look(comments, place, answer.key) : { parts: 0, provisional: [] };
    for (const [index, body] of outbound(answer, destination).entries()) {
      await retrying(async (isRetry) => {
        if (isRetry) posted = await look(comments, place, answer.key);
        if (index < posted.parts) return;
        const id = index === 0 && posted.provisional.shift();
        if (!id || !(await found(comments.edit(place.subject, id, body))))
          await post(comments, place, answer.key, body);
      });
    }
    await removeAll(place, posted.provisional);
  }

  async function removeAll({ subject }: Place, ids: string[]): Promise<void> {
    for (const id of ids) await retrying(() => found(comments.remove(subject, id)));
  }

  return {
    reply: (place, answer) =>
      inTurn(place, answer.key, (slot) => (answer.provisional ? showProgress : postAnswer)(place, answer, slot)),

    withdraw: (place, key) =>
      inTurn(place, key, async (slot) => {
        slot.isClosed = true;
        await removeAll(place, (await look(comments, place, key)).provisional);
      }),
  };
}
