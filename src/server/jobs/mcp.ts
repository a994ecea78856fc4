import express, { type RequestHandler, type Response, type Router } from 'express';
import type { Services } from '../../runs/services.ts';
import { RESUME, RUN_AGENT } from '../../tools/mcp/contract.ts';
import type { Guards } from './guards.ts';
import { callerOf } from './job.ts';

/** Long enough for a short call to finish when the server closes. */
const GOODBYE_MS = 500;

/** Keeps no session: each request is served from the database, by whichever server gets it. */
export function mcpEndpoint(services: Services, { key, json, limit }: Guards, closing: AbortSignal): Router {
  const open = new Set<Response>();
  // Hanging up, unlike an error result, has a caller come back for its task.
  closing.addEventListener('abort', () => {
    for (const response of open) setTimeout(() => response.destroy(), GOODBYE_MS).unref();
  });

  const admit: RequestHandler = (request, response, next) => {
    const { name, _meta: meta } = request.body?.params ?? {};
    // A batch could start any number of jobs for one count against the limit. MCP itself has dropped batches.
    if (Array.isArray(request.body)) response.status(400).json({ error: 'Send one message in each request.' });
    else if (name === 'submit_job' || (name === RUN_AGENT && meta?.[RESUME] !== true)) limit(request, response, next);
    else next();
  };

  return express.Router().all('/mcp', key, json, admit, async (request, response) => {
    const { handlerFor } = await import('./mcp-server.ts');
    if (closing.aborted)
      return void response.status(503).set('Connection', 'close').json({ error: 'The server is shutting down.' });
    const { repo } = request.query;
    const handle = handlerFor(callerOf(response, services), typeof repo === 'string' ? repo : undefined, closing);
    open.add(response);
    await handle(request, response, request.body).finally(() => open.delete(response));
  });
}
