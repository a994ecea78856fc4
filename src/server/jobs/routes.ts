import express, { type RequestHandler, type Router } from 'express';
import { z } from 'zod';
import { UserError } from '../../base/errors.ts';
import type { Services } from '../../runs/services.ts';
import type { Guards } from './guards.ts';
import { type ApiJob, type Caller, callerOf, findJob, NO_SUCH_JOB, viewOf } from './job.ts';
import { openApiDocument } from './openapi.ts';
import { submissionSchema } from './schemas.ts';
import { explain, submitBatch } from './submit.ts';
import { treeViewOf } from './tree.ts';

export function jobsApi(services: Services, { key, json, limit }: Guards): Router {
  function onJob(status: number, answer: (job: ApiJob, caller: Caller) => Promise<object>): RequestHandler {
    return async (request, response) => {
      const caller = callerOf(response, services);
      const job = await findJob(String(request.params.id), caller);
      if (job) response.status(status).json(await answer(job, caller));
      else response.status(404).json({ error: NO_SUCH_JOB });
    };
  }

  const create: RequestHandler = async (request, response) => {
    const { data: submission, error } = submissionSchema.safeParse(request.body);
    if (error) return void response.status(422).json({ error: describeIssues(error) });
    const caller = callerOf(response, services);
    try {
      response.status(202).json(await submitBatch(submission, 'api', caller));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      response.status(400).json({ error: explain(error, caller) });
    }
  };
  const read = onJob(200, async (job) => viewOf(job, services.redact));
  const readTree = onJob(200, (job) => treeViewOf(job, services));
  const stop = onJob(202, async (job, caller) => {
    await services.store.runs.stop(job.root.id, caller.key.name);
    return viewOf(job, services.redact);
  });

  return express
    .Router()
    .get('/api/openapi.json', (_request, response) => void response.json(openApiDocument()))
    .post('/api/jobs', key, limit, json, create)
    .get('/api/jobs/:id', key, read)
    .get('/api/jobs/:id/tree', key, readTree)
    .post('/api/jobs/:id/stop', key, stop);
}

function describeIssues({ issues }: z.ZodError): string {
  return issues
    .slice(0, 10)
    .map(({ path, message }) => `${z.core.toDotPath(path) || 'The body'}: ${message}.`)
    .join(' ');
}
