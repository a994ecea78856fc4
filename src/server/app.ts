import express, { type ErrorRequestHandler, type Express, type RequestHandler } from 'express';
import helmet from 'helmet';
import type { Log } from '../base/log.ts';
import type { Services } from '../runs/services.ts';
import { api } from './api.ts';
import { health } from './health.ts';
import type { Site } from './site.ts';
import { WEBHOOK_PATH, webhooks } from './webhooks.ts';

const ROUTES = `Webhooks are a POST to ${WEBHOOK_PATH}/github or ${WEBHOOK_PATH}/gitlab, and /api/openapi.json lists the API.`;

export function createApp(services: Services, site: Site, closing: AbortSignal): Express {
  return express()
    .use(helmet())
    .use(health(services))
    .use(webhooks(services))
    .use(api(services, closing))
    .use(
      '/dashboard',
      onFirstUse(async () => (await import('./dashboard/router.ts')).dashboard(services, site, closing)),
    )
    .get('/', (_request, response) => response.redirect('/dashboard/'))
    .use(
      ({ method }, response) => void response.status(404).json({ error: `Nothing here takes a ${method}. ${ROUTES}` }),
    )
    .use(errorHandler(services.log));
}

/** Keeps code that a webhook does not need out of the server's start. */
function onFirstUse(load: () => Promise<RequestHandler>): RequestHandler {
  let loading: Promise<RequestHandler> | undefined;
  return async (request, response, next) => {
    loading ??= load();
    (await loading)(request, response, next);
  };
}

function errorHandler(log: Log): ErrorRequestHandler {
  return (error: Error & { status?: number; expose?: boolean }, _request, response, _next) => {
    if (error.status === 413) return void response.status(413).json({ error: 'The body is over the limit of 25 MB.' });
    if (error.status && error.status < 500 && (error.expose || error instanceof URIError))
      return void response.status(error.status).json({ error: error.message });
    log.error({ err: error }, 'A request failed');
    response
      .status(503)
      .json({ error: "The request was not handled. The operator's log has the cause; send it again later." });
  };
}
