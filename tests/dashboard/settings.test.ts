import { afterAll, beforeAll, expect, test } from 'vitest';
import { withSaved } from '../../src/config/saved.ts';
import { readWritten } from '../../src/config/settings.ts';
import { withoutSecrets } from '../../src/server/dashboard/addresses.ts';
import { type Bot, startBot } from '../support/bot.ts';
import { type Client, clientOf, firstLink } from './client.ts';

const file = (text: string) => ({ name: 'daiv.yml', text });

test('the environment wins over the file, and the file over the dashboard, field by field', () => {
  const written = readWritten(
    { DAIV_AGENT_MODEL_NAME: 'a:env', DAIV_AGENT_SUBAGENT_MODELS: '{"cr-tests": {"thinking_level": "off"}}' },
    file('agent: { model: "a:file", Max-Model: "a:file" }\nmodels: { subagents: { Explore: "a:file" } }'),
  );
  const { settings, faults } = withSaved(written, {
    ...{ 'agent.model': 'a:saved', 'agent.max_model': 'a:saved', 'agent.fallback_model': 'a:saved' },
    ...{ 'models.subagents.explore.model': 'a:saved', 'models.subagents.explore.thinking_level': 'low' },
    ...{ 'models.subagents.cr-tests.model': 'a:saved', 'models.subagents.cr-tests.thinking_level': 'low' },
  });
  expect(faults).toEqual([]);
  expect(settings.agent).toMatchObject({ model: 'a:env', max_model: 'a:file', fallback_model: 'a:saved' });
  expect(Object.fromEntries(settings.models.subagents)).toEqual({
    explore: { model: 'a:file', thinking_level: 'low' },
    'cr-tests': { model: 'a:saved', thinking_level: 'off' },
  });
});

test("what has become invalid is dropped alone, and nothing saved adds to the file's servers", () => {
  const servers = 'mcp_servers: { docs: { url: "http://docs.test" }, moved: { device: laptop }, cli: { command: x } }';
  const { settings } = withSaved(readWritten({}, file(servers)), {
    'agents.helper': {
      description: 'Helps.',
      grants: { servers: ['gone', 'docs', 'moved'], tools: ['ls', 'web_fetch'] },
    },
    'mcp_servers.cli': { url: 'http://other.test', repositories: ['**'] },
    'agent.thinking_level': 'extreme',
  });
  expect(settings.agents.get('helper')?.grants).toMatchObject({ servers: ['docs'], tools: ['ls'] });
  expect(settings.mcp_servers.get('cli')).toEqual({ command: 'x', enabled: true, timeout_seconds: 120 });
  expect(settings.agent.thinking_level).toBe('medium');
  expect(settings.problems.map(({ where }) => where.replace('the dashboard: ', ''))).toEqual([
    'agent.thinking_level',
    ...['servers', 'servers', 'tools'].map((kind) => `agents.helper.grants.${kind}`),
  ]);
});

test.each([
  ['/fc-3f9a1c7be2d04a6f8b5c9e1d7a2b4c6e/v2/mcp', '/…/v2/mcp'],
  ['/api/mcp/s/ZjQxYjdkMmEtOWMzZS00ZTFm==/mcp', '/api/mcp/s/…==/mcp'],
  ['/server/00000000-0000-4000-8000-000000000000?user=ana', '/server/…?user=ana'],
  ['/mcp?code=Xy7_kQ2-mN9pLs4TbW8z&team=web', '/mcp?code=…&team=web'],
  ['/mcp?apiKey=abc&team=web', '/mcp?apiKey=…&team=web'],
  ...['/api/2025-06-18/streamable-http-v2', '/mcp/?repo=acme/customer-billing-service', '/listOpenPullRequests'].map(
    (path) => [path, path],
  ),
])('an address that ends in %s is shown as %s', (path, shown) => {
  const origin = 'https://a1b2c3d4e5f6g7h8.docs.test';
  expect(withoutSecrets(origin + path)).toBe(origin + shown);
});

let bot: Bot;
let client: Client;
beforeAll(async () => {
  bot = await startBot('github', {
    env: { DAIV_AGENT_MAX_MODEL_NAME: 'opus' },
    settings: 'mcp_servers: { cli: { command: "false", args: [hunter2], env: { A: { value: hunter2 } } } }',
  });
  client = clientOf(bot);
  await client.signIn(await firstLink(bot));
});
afterAll(() => bot.close());

const url = 'http://docs.test/mcp';

test.each([
  ['mcp_servers.x.command', { 'mcp_servers.x': { command: 'sh' } }],
  ['mcp_servers.x.Command', { 'mcp_servers.x': { Command: 'sh' } }],
  ['mcp_servers.x.command', { 'mcp_servers.x.command': 'sh' }],
  ['mcp_servers.x.headers', { 'mcp_servers.x': { url, headers: { Authorization: 'ANTHROPIC_API_KEY' } } }],
  ['mcp_servers.x.url', { 'mcp_servers.x': { url: `${url}?apiKey=abc` } }],
  ['mcp_servers.x.url', { 'mcp_servers.x': { url: `${url}/3f9a1c7be2d04a6f8b5c` } }],
  ['mcp_servers.x.url', { 'mcp_servers.x': { url: `${url}/…` } }],
  ['mcp_servers.x.url', { 'mcp_servers.x': { url: 'docs.test' } }],
  ['mcp_servers.cli', { 'mcp_servers.cli': { url } }],
  ['providers.anthropic.base_url', { 'providers.anthropic.base_url': url }],
  ['agent.custom_skills_path', { 'agent.custom_skills_path': '/' }],
  ['agent.instructions', { 'agent.instructions': 'Use scripted-anthropic-key.' }],
  ['agent.max_model', { 'agent.max_model': 'sonnet' }],
  ['agent.model', { 'agent.model': 'openai:gpt-6' }],
  ['agents.explore', { 'agents.explore': { description: 'x' } }],
  ['agents.My Agent', { 'agents.My Agent': { description: 'x' } }],
  ['agents.x.description', { 'agents.x': { description: ' ' } }],
  ['agents.x.models.secondary.model', { 'agents.x': { description: 'x', models: { secondary: { model: 'x' } } } }],
  ['agents.x.grants.servers', { 'agents.x': { description: 'x', grants: { servers: ['nope'] } } }],
])('a save is refused at %s', async (field, changes) => {
  const { status, body } = await client.save({ 'agent.thinking_level': 'low', ...changes }, 0);
  expect([status, Object.keys(body.fields)]).toEqual([422, [field]]);
  expect((await client.get('/settings')).version).toBe(0);
});

test("locks name their source, and a program's arguments and environment are not sent", async () => {
  const view = await client.get('/settings');
  expect(view.locks).toEqual({
    'agent.max_model': 'DAIV_AGENT_MAX_MODEL_NAME',
    'mcp_servers.cli': expect.stringMatching(/daiv\.yml$/),
  });
  expect(JSON.stringify(view)).not.toContain('hunter2');
});

test('a stale save of the same field is refused, and a server cannot go while it is granted', async () => {
  const agent = { description: 'Reads.', grants: { servers: ['docs'] } };
  const { version } = (await client.save({ 'mcp_servers.docs': { url }, 'agents.reader': agent })).body;
  await client.save({ 'agents.reader': { ...agent, title: 'First' } }, version);
  expect(await client.save({ 'agents.reader': { ...agent, title: 'Second' } }, version)).toMatchObject({
    status: 409,
    body: { fields: { 'agents.reader': 'first-start changed this while you were editing.' } },
  });
  expect((await client.get('/settings')).values['agents.reader'].title).toBe('First');
  expect((await client.save({ 'mcp_servers.docs': null })).body.fields).toHaveProperty([
    'agents.reader.grants.servers',
  ]);
});
