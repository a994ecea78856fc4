import express, { type Router } from 'express';
import { messageOf } from '../../base/errors.ts';
import { within } from '../../base/waiting.ts';
import type { Platform } from '../../forge/types.ts';
import { chooseMainModel } from '../../subagents/main-model.ts';
import { WEBHOOK_PATH } from '../webhooks.ts';
import { type Context, publicUrl } from './http.ts';
import type { Check } from './views.ts';

const PATIENCE_MS = 3000;

const PLATFORMS: Record<Platform, { title: string; variables: string }> = {
  github: {
    title: 'GitHub',
    variables: 'CODEBASE_GITHUB_APP_ID, CODEBASE_GITHUB_PRIVATE_KEY and CODEBASE_GITHUB_WEBHOOK_SECRET',
  },
  gitlab: { title: 'GitLab', variables: 'CODEBASE_GITLAB_AUTH_TOKEN and CODEBASE_GITLAB_WEBHOOK_SECRET' },
};

export function checklist(context: Context): Router {
  return express.Router().get('/checklist', async (request, response) => {
    const checks = await Promise.all([
      model(context),
      platform('github', context),
      platform('gitlab', context),
      webhook(publicUrl(context, request), context),
      sandbox(context),
    ]);
    context.send(response, { checks, envFile: context.site.envFile });
  });
}

async function model({ currentSettings }: Context): Promise<Check> {
  const main = chooseMainModel(await currentSettings(), {}, {});
  if (main.unusable) return { title: 'Model', state: 'missing', detail: main.unusable };
  const chain = [main, ...main.fallbacks].map(({ model }) => model);
  return { title: 'Model', state: 'done', detail: `Runs use ${chain.join(', then ')}.` };
}

async function platform(name: Platform, { forges, site }: Context): Promise<Check> {
  const { title, variables } = PLATFORMS[name];
  const forge = forges[name];
  if (!forge) {
    const halfDone = site.server.incomplete.find((line) => line.startsWith(title));
    const state = halfDone || Object.keys(forges).length === 0 ? 'missing' : 'optional';
    return {
      title,
      state,
      detail:
        halfDone ??
        `To use it, follow docs/${name}.md, whose set-up command fills in ${variables}. One platform is enough.`,
    };
  }
  try {
    const self = await within(PATIENCE_MS, forge.self());
    if (!self) return { title, state: 'missing', detail: `${site.server[name]?.url} is not answering.` };
    return { title, state: 'done', detail: `Signed in to ${site.server[name]?.url} as ${self.username}.` };
  } catch (error) {
    return { title, state: 'missing', detail: messageOf(error) };
  }
}

async function webhook(url: string, { store, forges, mention, site }: Context): Promise<Check> {
  const sources = ['issue', 'request'] as const;
  const [run] = (await Promise.all(sources.map((source) => store.runList.page({ source }, 1)))).flat();
  if (run)
    return { title: 'Webhook', state: 'done', detail: `Events have arrived from ${run.trigger.repository.path}.` };
  const addresses = Object.keys(Object.keys(forges).length > 0 ? forges : PLATFORMS).map(
    (name) => `${url}${WEBHOOK_PATH}/${name}`,
  );
  const reach = site.server.externalUrl ? '' : ' If the platform reaches the bot elsewhere, set DAIV_EXTERNAL_URL.';
  const detail = `Send webhooks to ${addresses.join(' or ')}, then comment "@${mention} /help" on an issue.${reach} Chat needs no webhook.`;
  return { title: 'Webhook', state: 'missing', detail };
}

function sandbox({ site: { noSandbox } }: Context): Check {
  return noSandbox
    ? { title: 'Sandbox', state: 'optional', detail: `Agents on this machine cannot run tests. ${noSandbox}` }
    : { title: 'Sandbox', state: 'done', detail: 'Agents can run commands and tests.' };
}
