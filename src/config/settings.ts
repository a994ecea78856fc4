import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { z } from 'zod';
import { messageOf, UserError } from '../base/errors.ts';
import { isMapping, parseYaml } from '../base/yaml.ts';
import { definedAgentsSchema, grantsSchema, impossibleGrants } from './agents.ts';
import {
  amount,
  byName,
  count,
  flag,
  foldName,
  list,
  modelEntries,
  modelName,
  number,
  section,
  text,
} from './fields.ts';
import { mcpServersSchema } from './mcp.ts';
import { type Provider, priceSchema, providerSchema, readProviders } from './providers.ts';
import { prune } from './prune.ts';
import type { Problem } from './repository.ts';
import { repositoryGlobs } from './repository-globs.ts';
import { sandboxSchema } from './sandbox.ts';
import { thinkingLevel } from './thinking.ts';
import { expandHome, type Variables } from './variables.ts';
import { webSchemas } from './web.ts';

const seconds = number(z.number({ error: 'use a number above 0' }).positive());

const folder = z.preprocess(
  (path) => (typeof path === 'string' ? expandHome(path.trim()) : path),
  text.refine((path) => isAbsolute(path) && existsSync(path), 'give the full path of a folder that exists'),
);

export const settingsSchema = z.object({
  repositories: repositoryGlobs.default(['**']),
  providers: byName(providerSchema),
  agent: section({
    model: modelName.optional(),
    fallback_model: modelName.optional(),
    max_model: modelName.optional(),
    thinking_level: thinkingLevel.default('medium'),
    fallback_thinking_level: thinkingLevel.default('medium'),
    max_thinking_level: thinkingLevel.default('high'),
    instructions: text.default(''),
    custom_skills_path: folder.optional(),
    delegation_work_ratio_threshold: number(z.number({ error: 'use a number from 0 to 1' }).min(0).max(1)).default(0.6),
  }),
  models: section({
    aliases: byName(modelName),
    allowed: list.optional(),
    subagents: modelEntries,
    skills: modelEntries,
    prices: z.record(z.string(), priceSchema).default({}),
    request_timeout_seconds: seconds.default(120),
    max_retries: number(z.int({ error: 'use a whole number, 0 or more' }).nonnegative()).default(2),
  }),
  agents: definedAgentsSchema,
  resource_access: grantsSchema,
  mcp_servers: mcpServersSchema,
  sandbox: sandboxSchema,
  ...webSchemas,
  publishing: section({ push_ci_changes: flag.default(false) }),
  retention: section({
    // A webhook can be sent again for three days, and only its stored run shows that it has been answered.
    runs_days: number(z.int({ error: 'use a whole number of days, 4 or more' }).min(4)).default(90),
    mirrors_days: count.default(30),
    work_trees_days: count.default(3),
  }),
  limits: section({
    run_cost_usd: amount.default(10),
    run_tokens: count.default(10_000_000),
    repository_daily_cost_usd: amount.default(50),
    daily_cost_usd: amount.default(200),
    concurrent_runs: count.default(8),
    turns: count.default(250),
    detector_seconds: count.default(600),
    progress_seconds: seconds.default(15),
    detach_seconds: seconds.default(5),
    api_requests_per_minute: count.default(60),
  }),
});

/** The variables that stand for a field of the file. */
export const FIELD_VARIABLES = {
  DAIV_AGENT_MODEL_NAME: ['agent', 'model'],
  DAIV_AGENT_FALLBACK_MODEL_NAME: ['agent', 'fallback_model'],
  DAIV_AGENT_MAX_MODEL_NAME: ['agent', 'max_model'],
  DAIV_AGENT_THINKING_LEVEL: ['agent', 'thinking_level'],
  DAIV_AGENT_FALLBACK_THINKING_LEVEL: ['agent', 'fallback_thinking_level'],
  DAIV_AGENT_MAX_THINKING_LEVEL: ['agent', 'max_thinking_level'],
  DAIV_AGENT_SUBAGENT_MODELS: ['models', 'subagents'],
  DAIV_AGENT_SKILL_MODELS: ['models', 'skills'],
  DAIV_AGENT_CUSTOM_SKILLS_PATH: ['agent', 'custom_skills_path'],
  DAIV_WEB_SEARCH_ENABLED: ['web_search', 'enabled'],
  DAIV_WEB_FETCH_ENABLED: ['web_fetch', 'enabled'],
  DAIV_MODEL_REQUEST_TIMEOUT_SECONDS: ['models', 'request_timeout_seconds'],
  DAIV_MODEL_MAX_RETRIES: ['models', 'max_retries'],
} as const;

export interface Settings extends Omit<z.output<typeof settingsSchema>, 'providers'> {
  providers: ReadonlyMap<string, Provider>;
  /** Model entries that were dropped. Any other bad setting stops the program. */
  problems: Problem[];
}

interface Source {
  /** The variable, or the file's path. */
  name: string;
  value: unknown;
  /** Names a field as the operator wrote it. */
  where(path: string[]): string;
}

/** What the file and the environment say, checked but not yet merged. */
export interface Written {
  /** A later one wins. */
  layers: Pick<Source, 'name' | 'value'>[];
  problems: Problem[];
  variables: Variables;
}

interface File {
  name: string;
  text: string;
}

export function readWritten(variables: Variables, file?: File): Written {
  const written: Written = { layers: [], problems: [], variables };
  const errors: string[] = [];
  for (const { name, value, where } of [...(file ? [fileSource(file)] : []), ...variableSources(variables)]) {
    const { kept, dropped } = prune(settingsSchema, value);
    written.layers.push({ name, value: kept });
    for (const { path, reason } of dropped) {
      if (holdsEntries(path) && path.length > 2) written.problems.push({ where: where(path), reason });
      else errors.push(`${where(path)}: ${reason}.`);
    }
  }
  if (errors.length > 0) throw new UserError(errors.join('\n'));

  const impossible = impossibleGrants(mergeSettings(written)).map(
    ({ path, reason }) => `${file?.name}: ${path.join('.')}: ${reason}.`,
  );
  if (impossible.length > 0) throw new UserError(impossible.join('\n'));
  return written;
}

/** Merges the environment over the file over `under`, field by field. */
export function mergeSettings({ layers, problems, variables }: Written, under: unknown = {}): Settings {
  const settings = settingsSchema.parse(layers.reduce((merged, { value }) => merge(merged, value), under));
  return { ...settings, providers: readProviders(settings.providers, variables), problems };
}

export function readSettings(variables: Variables, file?: File): Settings {
  return mergeSettings(readWritten(variables, file));
}

function holdsEntries([group, field]: readonly string[]): boolean {
  return group === 'models' && (field === 'subagents' || field === 'skills');
}

function fileSource({ name, text }: File): Source {
  try {
    return { name, value: parseYaml(text), where: (path) => [name, path.join('.')].filter(Boolean).join(': ') };
  } catch (error) {
    throw new UserError(`${name} ${messageOf(error)}`);
  }
}

function variableSources(variables: Variables): Source[] {
  return Object.entries(FIELD_VARIABLES).flatMap(([name, [group, field]]): Source[] => {
    const written = variables[name]?.trim();
    if (!written) return [];
    const value = holdsEntries([group, field]) ? parseEntries(name, written) : written;
    return [{ name, value: { [group]: { [field]: value } }, where: (path) => [name, ...path.slice(2)].join('.') }];
  });
}

function parseEntries(name: string, json: string): unknown {
  try {
    return z.record(z.string(), z.unknown()).parse(JSON.parse(json));
  } catch {
    throw new UserError(`${name} is not a JSON object. Write it like {"explore": "anthropic:claude-haiku-5-5"}.`);
  }
}

function merge(under: unknown, over: unknown, path: string[] = []): unknown {
  if (holdsEntries(path) && path.length === 3) return { ...asEntry(under), ...asEntry(over) };
  if (!isMapping(under) || !isMapping(over)) return over;
  const merged = { ...under };
  for (const [written, value] of Object.entries(over)) {
    const key = Object.keys(under).find((name) => foldName(name) === foldName(written)) ?? written;
    merged[key] = merge(under[key], value, [...path, key]);
  }
  return merged;
}

export function asEntry(entry: unknown): Record<string, unknown> {
  return isMapping(entry) ? entry : { model: entry };
}
