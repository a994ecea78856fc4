import { isDeepStrictEqual } from 'node:util';
import express, { type Router } from 'express';
import { z } from 'zod';
import { isMapping } from '../../base/yaml.ts';
import { impossibleGrants, SLOTS } from '../../config/agents.ts';
import { type Fault, type Fields, withSaved, writtenFields } from '../../config/saved.ts';
import type { Settings } from '../../config/settings.ts';
import { buildModel, namesModel } from '../../models/names.ts';
import { NOTHING_SAVED, type Saved } from '../../store/saved-settings.ts';
import { BUILT_IN } from '../../subagents/built-in.ts';
import { catalogOf, chooseMainModel } from '../../subagents/main-model.ts';
import { userOf } from './access.ts';
import { holdsSecret } from './addresses.ts';
import { type Context, invalid, Refusal, read, redacted } from './http.ts';
import { settingsView } from './settings-view.ts';

/** `version` is the one that the form was filled from. Null unsets a field. */
const edit = z.object({ version: z.int32().nonnegative(), changes: z.record(z.string(), z.unknown()) });

const NO_SECRETS = 'secrets are never stored in the database. Set this in the settings file, which can name a variable';

export function settings(context: Context): Router {
  const { store, site, send } = context;
  return express
    .Router()
    .get('/settings', async (_request, response) =>
      send(response, await settingsView(site.written, (await store.settings.newerThan(0)) ?? NOTHING_SAVED)),
    )
    .patch('/settings', async (request, response) => {
      const saved = await save(read(edit, request.body), userOf(response), context);
      send(response, await settingsView(site.written, saved));
    });
}

/** Two people's saves both stand, unless they touch the same field. */
async function save({ version, changes }: z.output<typeof edit>, by: string, context: Context): Promise<Saved> {
  for (;;) {
    const history = await context.store.settings.since(version);
    const [seen, latest] = [history[0], history.at(-1)];
    if (!seen || !latest) throw new Refusal(409, 'These settings are from another database. Reload the page.');
    const clashes = Object.keys(changes).flatMap((field) => {
      const isNow = ({ fields }: Saved): boolean => isDeepStrictEqual(fields[field], latest.fields[field]);
      const author = isNow(seen) ? undefined : history[history.findLastIndex((saved) => !isNow(saved)) + 1]?.by;
      return author ? [[field, `${author} changed this while you were editing`]] : [];
    });
    if (clashes.length > 0)
      throw new Refusal(
        409,
        'Nothing was saved: someone else has changed the same setting.',
        Object.fromEntries(clashes),
      );

    const fields = Object.fromEntries(
      Object.entries({ ...latest.fields, ...changes }).filter(([, value]) => value !== null),
    );
    const faults = faultsOf(changes, latest.fields, fields, context);
    if (faults.length > 0) throw invalid(byField(faults));
    const saved = { version: latest.version + 1, fields, by };
    if (await context.store.settings.add(saved)) {
      context.log.info(`${by} saved ${Object.keys(changes).join(', ')} in the dashboard`);
      return saved;
    }
  }
}

/** Worded for a form, which shows the value. An agent that is dropped for its description has a fault only there. */
function byField(faults: Fault[]): Record<string, string> {
  const isEcho = ({ field, reason }: Fault): boolean =>
    reason.startsWith('needs a valid') && faults.some((other) => other.field.startsWith(`${field}.`));
  const causes = faults.filter((fault) => !isEcho(fault));
  return Object.fromEntries(
    causes.reverse().map(({ field, reason }) => [field, reason.replace(/^.*? is not valid: /, '')]),
  );
}

/** A fault that was there before, in a field that is left alone, holds nothing up. */
function faultsOf(changes: Fields, before: Fields, after: Fields, { site: { written }, redact }: Context): Fault[] {
  const locks = writtenFields(written);
  const { settings, faults } = withSaved(written, after);
  const old = withSaved(written, before).faults;
  const isChanged = ({ field }: Fault): boolean =>
    Object.keys(changes).some((key) => `${field}.`.startsWith(`${key}.`));
  const badIds = impossibleGrants(settings).map(({ path, reason }) => ({ field: path.join('.'), reason }));

  const own = Object.entries(changes).flatMap(([field, value]): Fault[] => {
    const lock = locks.get(field);
    if (lock) return [{ field, reason: `this is set by ${lock.by}` }];
    if (value === null) return [];
    if (redacted(value, redact) !== JSON.stringify(value)) return [{ field, reason: NO_SECRETS }];
    if (isMapping(value) && holdsSecret(String(value.url)))
      return [{ field: `${field}.url`, reason: `part of this looks like a key, and ${NO_SECRETS}` }];
    if (BUILT_IN.some(({ name }) => field === `agents.${name}` || field === `mcp_servers.${name}`))
      return [{ field, reason: 'a built-in subagent has this name. Choose another' }];
    return unusableModels(field, value, settings);
  });
  const isNew = (fault: Fault): boolean => !old.some((known) => isDeepStrictEqual(known, fault));
  return [...own, ...badIds.filter(isChanged), ...faults.filter((fault) => isChanged(fault) || isNew(fault))];
}

function unusableModels(field: string, value: unknown, settings: Settings): Fault[] {
  const [group, id = ''] = field.split('.');
  const agent = group === 'agents' ? settings.agents.get(id) : undefined;
  const named: [string, unknown][] = agent
    ? SLOTS.map((slot) => [`${field}.models.${slot}.model`, agent.models[slot]?.model])
    : [[field, /[._]model$/.test(field) && value]];
  const main = chooseMainModel(settings, {}, {}).model;
  return named.flatMap(([field, model]) => {
    const built = typeof model === 'string' && namesModel(model) && buildModel(model.trim(), main, catalogOf(settings));
    return built && built.outcome === 'unusable' ? [{ field, reason: `the bot ${built.reason}` }] : [];
  });
}
