import { TOOL_NAMES } from '../../config/agents.ts';
import type { McpServer } from '../../config/mcp.ts';
import { withSaved, writtenFields } from '../../config/saved.ts';
import { type Settings, settingsSchema, type Written } from '../../config/settings.ts';
import { thinkingLevel } from '../../config/thinking.ts';
import { stockModel, usableProviders } from '../../models/names.ts';
import { type Project, readProject, resolveProject } from '../../runs/project.ts';
import type { Saved } from '../../store/saved-settings.ts';
import { REVIEW_SKILL } from '../../subagents/choice.ts';
import { catalogOf, chooseMainModel } from '../../subagents/main-model.ts';
import type { Subagent } from '../../subagents/types.ts';
import type { FileSource } from '../../workspace/types.ts';
import { withoutSecrets } from './addresses.ts';
import type { ModelRow, SettingsView, ToolServer } from './views.ts';

const NO_REPOSITORY: FileSource = { list: async () => [], read: async () => [] };

export async function settingsView(written: Written, { version, fields }: Saved): Promise<SettingsView> {
  const { settings } = withSaved(written, fields);
  const source = await readProject(NO_REPOSITORY, settings);
  // What a row inherits is what a run would get without it.
  const resolve = (models: Partial<Settings['models']>): Project =>
    resolveProject(source, {
      settings: { ...settings, models: { ...settings.models, ...models } },
      choice: {},
      tools: [],
    });
  const { agents, main } = resolve({ subagents: new Map() });
  const rowsOf = (kind: Subagent['kind']): ModelRow[] =>
    agents.filter((agent) => agent.kind === kind).map((agent) => entryRow('subagents', agent, agent));

  const locked = [...writtenFields(written)].filter(([field]) => isShown(field));
  return {
    version,
    values: {
      ...fields,
      ...Object.fromEntries(locked.map(([field, { value }]) => [field, shown(field, value)])),
      ...records(settings),
    },
    locks: Object.fromEntries(locked.map(([field, { by }]) => [field, by])),
    problems: resolve({}).problems.map(({ where, reason }) => `${where}: ${reason}`),
    models: suggestions(settings, main.model),
    main: mainRows(settings),
    subagents: rowsOf('built-in'),
    skills: resolve({ skills: new Map() }).skills.map((skill) => ({
      ...{ name: skill.name, description: skill.description, instructions: skill.instructions, source: skill.source },
      rows: [
        entryRow('skills', skill, { ...main, ...skill.choice }),
        ...(skill.name === REVIEW_SKILL ? rowsOf('detector') : []),
      ],
    })),
    tools: TOOL_NAMES.filter((name) => (name === 'web_search' || name === 'web_fetch' ? settings[name].enabled : true)),
  };
}

function isShown(field: string): boolean {
  return /^(agents?|mcp_servers|resource_access|models\.(subagents|skills))\./.test(field);
}

/** A file may spell a level as `no`, or in capitals. */
function shown(field: string, value: unknown): unknown {
  return field.endsWith('thinking_level') ? thinkingLevel.parse(value) : value;
}

/** As runs have them: with their defaults, and without grants that no longer work. */
function records({ agents, mcp_servers: servers, resource_access: shared }: Settings): SettingsView['values'] {
  return Object.fromEntries([
    ...[...agents].map(([id, agent]) => [`agents.${id}`, agent]),
    ...[...servers].map(([name, server]) => [`mcp_servers.${name}`, serverView(server)]),
    ...Object.entries(shared).map(([kind, names]) => [`resource_access.${kind}`, names]),
  ]);
}

function serverView({ headers: _headers, args: _args, env: _env, cwd: _cwd, ...server }: McpServer): ToolServer {
  return { ...server, url: server.url && withoutSecrets(server.url) };
}

function entryRow(
  group: 'subagents' | 'skills',
  { name, description }: Pick<ModelRow, 'name' | 'description'>,
  { model, thinkingLevel }: ModelRow['inherits'],
): ModelRow {
  const entry = `models.${group}.${name}`;
  const fields = { model: `${entry}.model`, thinkingLevel: `${entry}.thinking_level` };
  return { name, description, fields, inherits: { model, thinkingLevel } };
}

function mainRows(settings: Settings): ModelRow[] {
  const without = (key: keyof Settings['agent'], max?: boolean): ReturnType<typeof chooseMainModel> =>
    chooseMainModel({ ...settings, agent: { ...settings.agent, [key]: undefined } }, {}, { max });
  const defaults = settingsSchema.parse({}).agent;
  const row = (name: string, description: string, prefix: '' | 'fallback_' | 'max_', model?: string): ModelRow => ({
    ...{ name, description },
    fields: { model: `agent.${prefix}model`, thinkingLevel: `agent.${prefix}thinking_level` },
    inherits: { model, thinkingLevel: defaults[`${prefix}thinking_level`] },
  });
  return [
    row('Main', 'Answers every request, unless a repository or a run picks another.', '', without('model').model),
    row(
      'Fallback',
      'Stands in when a call to a model fails.',
      'fallback_',
      without('fallback_model').fallbacks[0]?.model,
    ),
    row('Max', 'For issues and requests with the daiv-max label.', 'max_', without('max_model', true).model),
  ];
}

function suggestions(settings: Settings, main: string): string[] {
  const { agent, models } = settings;
  const roles = ['main', 'max', 'fallback', 'haiku'] as const;
  const known = [
    main,
    ...usableProviders(catalogOf(settings)).flatMap((provider) => roles.map((role) => stockModel(provider, role))),
    ...[agent.fallback_model, agent.max_model, ...models.aliases.keys()],
    ...[...models.subagents.values(), ...models.skills.values()].map(({ model }) => model),
  ];
  return [...new Set(known.filter((model) => model !== undefined))];
}
