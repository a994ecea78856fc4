import { once } from 'node:events';
import type { Request, Response } from 'express';
import { messageOf } from '../../base/errors.ts';
import { endsDraft } from '../../store/drafts.ts';
import type { Run } from '../../store/runs.ts';
import { sessionOf } from './access.ts';
import { toEntries } from './entries.ts';
import { type Context, position, read, redacted } from './http.ts';
import { runView } from './run-views.ts';
import type { Update } from './views.ts';

const PAGE = 1000;
/** How often the session is checked again, and a proxy is shown that the stream is alive. */
const HEARTBEAT_MS = 5000;
/** While a run is unfinished, the thread counts as no quieter than this, so another process's writes show promptly. */
const BUSY_QUIET_MS = 1000;

/** A thread, or one of its runs with that run's tasks. */
interface Scope {
  thread: string;
  runId?: string;
}

/** Server-sent `Update`s, read from the database. A message's id is the `seq` after which a new connection goes on. */
export async function stream(scope: Scope, context: Context, request: Request, response: Response): Promise<void> {
  const { store, closing, redact, log } = context;
  const reader = follow(scope, read(position, request.get('last-event-id') ?? request.query.after ?? 0), context);
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const { signal } = ended;
  closing.addEventListener('abort', end, { signal });
  response.on('close', end);
  if (closing.aborted || request.socket.destroyed) end();
  // A connection that was kept alive would hold up the server's shutdown.
  response.writeHead(200, { 'Content-Type': 'text/event-stream', 'X-Accel-Buffering': 'no', Connection: 'close' });
  const heartbeat = setInterval(async () => {
    response.write(':\n\n');
    if (!(await store.signIns.whose(sessionOf(request)).catch(() => undefined))) end();
  }, HEARTBEAT_MS);

  try {
    for (;;) {
      const update = await store.events.changes.watch(scope.thread, { signal, activeAt: reader.activeAt }, reader.next);
      if (!response.write(`id: ${reader.seq()}\ndata: ${redacted(update, redact)}\n\n`))
        await once(response, 'drain', { signal });
    }
  } catch (error) {
    if (!signal.aborted) log.warn(`A dashboard's stream ended, and will reconnect: ${messageOf(error)}`);
  } finally {
    clearInterval(heartbeat);
    response.end();
  }
}

interface Reader {
  /** Undefined when nothing has changed since the last. The first always comes. */
  next(): Promise<Update | undefined>;
  seq(): number;
  activeAt(): number;
}

function follow(scope: Scope, after: number, context: Context): Reader {
  const { store, redact } = context;
  const finished: string[] = [];
  const sent = new Map<string, string>();
  let seq = after;
  let draft = { run: '', text: '' };
  let activeAt = 0;
  let isBusy = false;

  const isInScope = ({ id, root, intent }: Run): boolean =>
    !scope.runId || [id, root, intent?.kind === 'task' && intent.startedBy].includes(scope.runId) || sent.has(id);

  /** The last word waits until it is whole: it may be the start of a secret. */
  async function readDraft(runs: Run[]): Promise<typeof draft> {
    const writing = runs.find(({ status, lane }) => status === 'running' && lane === 'conversation');
    const text = writing ? await store.events.draft(writing.id) : '';
    let end = text.length;
    while (end > 0 && /[!-~]/.test(text.charAt(end - 1))) end--;
    return end > 0 && writing ? { run: writing.id, text: redact(text.slice(0, end)) } : { run: '', text: '' };
  }

  async function next(): Promise<Update | undefined> {
    // In this order, a run that is seen to have finished comes with all its events, and a draft never with its reply.
    const all = await store.runList.ofThreadBut(scope.thread, finished);
    const runs = all.filter(isInScope);
    const current = await Promise.all(runs.map((run) => runView(run, context)));
    const written = await readDraft(runs);
    const events = await store.events.after(scope, seq, PAGE + 1);
    const isPartial = events.splice(PAGE).length > 0;

    finished.push(...all.filter(({ finishedAt }) => finishedAt).map(({ id }) => id));
    isBusy = runs.some(({ finishedAt }) => !finishedAt);
    const views = current.filter((view) => sent.get(view.id) !== JSON.stringify(view));
    for (const view of views) sent.set(view.id, JSON.stringify(view));
    const last = draft;
    draft = events.some(endsDraft) ? { run: '', text: '' } : written;
    const isRedrafted = draft.run !== last.run || draft.text !== last.text;
    if (activeAt > 0 && views.length === 0 && events.length === 0 && !isRedrafted) return undefined;

    activeAt = Date.now();
    seq = events.at(-1)?.seq ?? seq;
    const from = draft.run === last.run && draft.text.startsWith(last.text) ? last.text.length : 0;
    return {
      runs: views,
      entries: toEntries(events, redact),
      draft: draft.text ? { run: draft.run, from, text: draft.text.slice(from) } : undefined,
      isPartial,
    };
  }

  return { next, seq: () => seq, activeAt: () => (isBusy ? Math.max(activeAt, Date.now() - BUSY_QUIET_MS) : activeAt) };
}
