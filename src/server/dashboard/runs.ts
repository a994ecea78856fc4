import express, { type Request, type Router } from 'express';
import { z } from 'zod';
import { matchesRepository } from '../../config/patterns.ts';
import { repositoryKey } from '../../runs/intake.ts';
import { SOURCES } from '../../store/run-list.ts';
import type { Run } from '../../store/runs.ts';
import { dayOf } from '../../store/spending.ts';
import { userOf } from './access.ts';
import { changedFiles } from './changed-files.ts';
import { detailOf } from './entries.ts';
import { type Context, find, position, Refusal, read } from './http.ts';
import { mayRetry, repositoryName, retryOf, runRow } from './run-views.ts';
import { stream } from './stream.ts';
import type { KnownRepository, RunPage, Spend } from './views.ts';

const PAGE = 50;
const SPEND_DAYS = 30;
const DAY_MS = 86_400_000;

const filter = z.object({
  source: z.enum(SOURCES).optional(),
  status: z.enum(['waiting', 'running', 'successful', 'failed', 'stopped']).optional(),
  repository: z
    .string()
    .regex(/^[\w-]+$/)
    .optional(),
  before: position.optional(),
});

export function runs(context: Context): Router {
  const { store, send } = context;
  const runOf = ({ params }: Request): Promise<Run> => find('run', params.id, store.runs.get);
  const patchOf = async ({ id }: Run): Promise<Buffer> =>
    Buffer.from((await store.runs.workOf(id))?.patch ?? '', 'base64');

  return express
    .Router()
    .get('/runs', async (request, response) => {
      const page = await store.runList.page(read(filter, request.query), PAGE + 1);
      const rows = await Promise.all(page.slice(0, PAGE).map((run) => runRow(run, context)));
      send<RunPage>(response, { runs: rows, hasMore: page.length > PAGE });
    })
    .get('/repositories', async (_request, response) => {
      const known = await store.runList.repositories();
      send<KnownRepository[]>(
        response,
        known.map((repository) => ({ key: repositoryKey(repository), name: repositoryName(repository, context) })),
      );
    })
    .get('/spend', async (_request, response) => {
      const first = Date.now() - (SPEND_DAYS - 1) * DAY_MS;
      const days = Array.from({ length: SPEND_DAYS }, (_, index) => dayOf(first + index * DAY_MS));
      send<Spend>(response, { days, rows: await store.spentSince(dayOf(first)) });
    })
    .get('/runs/:id', async (request, response) => send(response, await runRow(await runOf(request), context)))
    .get('/runs/:id/stream', async (request, response) => {
      const { id, thread } = await runOf(request);
      await stream({ thread, runId: id }, context, request, response);
    })
    .get('/events/:seq', async (request, response) => {
      const event = await store.events.get(read(position, request.params.seq));
      const text = event && detailOf(event, String(request.query.call));
      if (text === undefined) throw new Refusal(404, 'There is no such event.');
      send(response, { text });
    })
    .get('/runs/:id/changes', async (request, response) =>
      send(response, await changedFiles(context.git, await patchOf(await runOf(request)))),
    )
    .get('/runs/:id/patch', async (request, response) => {
      const run = await runOf(request);
      // Byte for byte, or it would not apply.
      response
        .attachment(`daiv-${run.id.slice(0, 8)}.patch`)
        .type('bin')
        .send(await patchOf(run));
    })
    .post('/runs/:id/stop', async (request, response) => {
      await stop(await runOf(request), userOf(response), context);
      send(response, {});
    })
    .post('/runs/:id/retry', async (request, response) =>
      send(response, { id: await retry(await runOf(request), context) }),
    );
}

/** The tasks that a task's result started belong to the first run, so they are looked for. */
async function stop({ id, thread }: Run, by: string, { store }: Context): Promise<void> {
  await store.runs.stop(id, by);
  for (const { id: task, intent } of await store.runs.ofThread(thread))
    if (intent?.kind === 'task' && intent.startedBy === id) await store.runs.stop(task, by);
  store.events.changes.tell(thread);
}

/** What a person asked for goes through triage again, so that whoever has since lost access triggers nothing. */
async function retry(run: Run, { store, queue, settings }: Context): Promise<string> {
  const { thread, repository, trigger, root } = run;
  if (!mayRetry(run)) throw new Refusal(409, 'Only a run that failed or was stopped can be retried.');
  if (!matchesRepository(trigger.repository.path, settings.repositories))
    throw new Refusal(409, `${trigger.repository.path} is no longer among the operator's repositories.`);
  const intent = root || trigger.kind === 'failure' || run.intent?.kind === 'publish' ? run.intent : undefined;
  const added = await store.runs.add({ ...retryOf(run), thread, repository, trigger, intent, root });
  if (!added) throw new Refusal(409, 'This run has been retried already. Retry the newer run.');
  queue.wake(intent ? 'conversation' : 'triage');
  store.events.changes.tell(thread);
  return added;
}
