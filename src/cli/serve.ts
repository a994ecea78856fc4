import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, UserError } from '../base/errors.ts';
import { readServerSettings, type ServerSettings } from '../config/server.ts';
import { unknownVariables } from '../config/unknown-variables.ts';
import type { Services } from '../runs/services.ts';
import { keepRecovering, keepTidy } from '../runs/upkeep.ts';
import { startWorker } from '../runs/worker.ts';
import { createApp } from '../server/app.ts';
import { addressOf, firstSignInLink, type Site } from '../server/site.ts';
import { WEBHOOK_PATH } from '../server/webhooks.ts';
import { chooseMainModel } from '../subagents/main-model.ts';
import { type Environment, type GlobalOptions, loadEnvironment, logFor } from './environment.ts';
import { openServices } from './services.ts';

const LAST_REQUESTS_MS = 5000;

/** Runs the server, the worker or both, until the process is told to end. */
export async function serve(options: GlobalOptions, parts: { server: boolean; worker: boolean }): Promise<number> {
  const environment = loadEnvironment(options);
  const settings = readServerSettings(environment.variables);
  const log = logFor(environment, 'info');
  const services = await openServices(environment, settings, log);
  const ended = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));

  const site: Site = {
    ...{ written: environment.written, envFile: environment.envFile, noSandbox: services.noSandbox, server: settings },
    // This module is built into dist/assets/.
    appDir: fileURLToPath(new URL(/* @vite-ignore */ '../dashboard/', import.meta.url)),
  };
  const closing = new AbortController();
  const server = parts.server ? await listen(services, site, closing.signal) : undefined;
  const worker = parts.worker ? startWorker(services) : undefined;
  const url = server && addressOf(settings.host, (server.address() as AddressInfo).port);
  const backing = `${settings.databaseUrl ? 'PostgreSQL' : `SQLite in ${environment.dataDir}`}, ${settings.redisUrl ? 'Redis' : 'no Redis'}`;
  log.info(
    url ? `Listening on ${url} (${backing}, ${worker ? 'with' : 'without'} a worker)` : `Worker started (${backing})`,
  );
  const publicUrl = url && (settings.externalUrl ?? url);
  reportSetUp({ ...environment, settings: await services.currentSettings() }, settings, services, publicUrl);
  if (publicUrl) {
    const link = await firstSignInLink(services.store, publicUrl);
    log.info(
      link ? `Dashboard: ${link} (this link signs in once, within an hour)` : `Dashboard: ${publicUrl}/dashboard/`,
    );
  }

  if (worker && services.noSandbox) log.warn(`Agents have no bash tool, so no tests will run. ${services.noSandbox}`);
  if (worker) void keepTidy(services, closing.signal);
  if (server) void keepRecovering(services, closing.signal);

  await ended;
  log.info('Shutting down. Unfinished runs continue on the next worker.');
  closing.abort();
  // A client that has stalled would keep the server open for minutes.
  setTimeout(() => server?.closeAllConnections(), LAST_REQUESTS_MS);
  await Promise.all([server && once(server.close(), 'close'), worker?.close()]);
  await Promise.all([services.queue.close(), services.mcp.close()]);
  await services.store.close();
  return 0;
}

async function listen(services: Services, site: Site, closing: AbortSignal): Promise<Server> {
  const { host, port } = site.server;
  const server = createServer(createApp(services, site, closing)).listen(port, host);
  await once(server, 'listening').catch((error: unknown) => {
    throw new UserError(`Cannot listen on ${host}:${port} (${messageOf(error)}). Set HOST or PORT to something else.`);
  });
  return server;
}

/** Says what works, what is missing, and how to add it. Nothing here stops the start. */
function reportSetUp(
  { settings, settingsFile, envFile, variables }: Environment,
  { incomplete }: ServerSettings,
  { forges, log }: Services,
  url?: string,
): void {
  log.info(settingsFile ? `Settings: ${settingsFile}` : `No settings file in ${dirname(envFile)}, and none is needed`);
  for (const line of unknownVariables(variables, settings)) log.warn(line);
  const main = chooseMainModel(settings, {}, {});
  const missing = [...(main.unusable ? [main.unusable] : []), ...incomplete];
  if (Object.keys(forges).length + incomplete.length === 0) {
    missing.push(
      'GitHub is off: run "daiv setup github", or set CODEBASE_GITHUB_APP_ID, CODEBASE_GITHUB_PRIVATE_KEY and CODEBASE_GITHUB_WEBHOOK_SECRET (see docs/github.md).',
      'GitLab is off: run "daiv setup gitlab", or set CODEBASE_GITLAB_AUTH_TOKEN and CODEBASE_GITLAB_WEBHOOK_SECRET (see docs/gitlab.md).',
    );
  }
  for (const line of missing) log.warn(line);
  if (missing.length > 0) log.warn(`Put the variables in ${envFile} or the environment, then start again.`);
  for (const { where, reason } of [...settings.problems, ...main.problems]) log.error(`${where}: ${reason}`);
  if (!main.unusable) log.info(`Main model: ${[main, ...main.fallbacks].map(({ model }) => model).join(', then ')}`);

  for (const forge of Object.values(forges)) {
    forge.self().then(
      ({ username }) =>
        log.info(
          `Signed in to ${forge.platform} as ${username}${url ? `. Webhook: ${url}${WEBHOOK_PATH}/${forge.platform}` : ''}`,
        ),
      (error: unknown) => log.error(messageOf(error)),
    );
  }
}
