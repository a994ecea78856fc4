import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readSettings } from '../../src/config/settings.ts';
import { everything } from '../mcp/support.ts';
import { reviewers, seatOf, sharedBot } from '../review/reviewers.ts';
import { calling } from '../support/agent.ts';
import { subagentFile } from '../support/bot.ts';
import { daiv } from '../support/cli.ts';
import type { Script, SeenCall } from '../support/model/index.ts';
import { echo, play, toolNames } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';

const SLOTS = ['claude-haiku-5-5', 'claude-sonnet-4-5', 'claude-opus-4-5', 'claude-haiku-4-5'];
const [, second, third, fourth] = SLOTS.map((name) => `anthropic:${name}`);

const SETTINGS = {
  agent: { instructions: 'Write British English.', fallback_model: 'anthropic:claude-opus-5-5' },
  models: { max_retries: 0 },
  providers: { elsewhere: { type: 'openai-compatible', base_url: 'http://127.0.0.1:9/v1', enabled: false } },
  agents: {
    pinned: {
      description: 'Stays on its own models.',
      instructions: 'You are pinned.',
      models: { primary: 'haiku', primary_fallback: second, secondary: third, secondary_fallback: fourth },
    },
    reader: { description: 'Reads.', grants: { tools: ['read_file'], servers: ['demo'], skills: ['tidy'] } },
    stranded: { description: 'Has no model.', models: { secondary: 'elsewhere:small' } },
    private: { description: 'Serves one repository.', repositories: ['acme/private'] },
    explore: { description: 'Wants a built-in name.' },
  },
  resource_access: { tools: ['ls'] },
  web_fetch: { enabled: true },
  web_search: { enabled: true },
  mcp_servers: {
    demo: { ...everything, tools: ['echo', 'toggle-simulated-logging'] },
    other: { ...everything, tools: ['get-sum'] },
    down: { command: '/nonexistent/server' },
  },
};

const skill = (name: string) => ({
  [`.agents/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: Does ${name}.\n---\nSteps of ${name}.\n`,
});

describe('in a run', () => {
  const { bot, open, review } = sharedBot('github', {
    settings: JSON.stringify(SETTINGS),
    env: { TAVILY_API_KEY: 'never-used' },
  });
  const newIssue = (files = {}) => bot.forge.repository({ 'a.txt': 'a\n', ...files }).issue();
  const isDelegated = (call: SeenCall) => call.messages[0]!.text === 'Go.';
  const delegated = () => bot.model.calls.filter(isDelegated);

  /** The main agent hands over, and answers with what comes back. */
  async function delegate(name: string, script: Script, files = {}) {
    const main = play([calling(`agent__${name}`, { prompt: 'Go.' }), echo]);
    bot.model.script = (call) => (isDelegated(call) ? script(call) : main(call));
    return (await bot.say(newIssue(files), '@daiv delegate'))[0];
  }

  test('an agent fails over through its four slots in order', async () => {
    const answer = await delegate('pinned', ({ model }) => (model === SLOTS[3] ? 'From the last.' : { fail: 'quota' }));
    expect(delegated().map(({ model }) => model)).toEqual(SLOTS);
    expect(answer).toMatch(/^From the last\..*`pinned` on `anthropic:claude-haiku-4-5`/s);
    expect(delegated()[0]!.system).toMatch(/^You are pinned\./);
    expect(delegated()[0]!.system).not.toContain('British');
  });

  test('its slots are the whole chain, and .daiv.yml sets only their level', async () => {
    const config = {
      models: {
        agent: { fallback_model: 'anthropic:claude-opus-4-6' },
        subagents: { pinned: { model: 'opus', thinking_level: 'low' } },
      },
    };
    const answer = await delegate('pinned', () => ({ fail: 'quota' }), { '.daiv.yml': JSON.stringify(config) });
    // A model that has just failed is tried last, so the order is not the point here.
    expect(new Set(delegated().map(({ model }) => model))).toEqual(new Set(SLOTS));
    expect(delegated().find(({ model }) => model === SLOTS[0])!.effort).toBe('low');
    expect(answer).toContain('pinned failed');
  });

  test("with no slot set it has the caller's chain, and the common instructions", async () => {
    await delegate('reader', () => ({ fail: 'quota' }));
    expect(delegated().map(({ model }) => model)).toEqual([bot.model.calls[0]!.model, 'claude-opus-5-5']);
    expect(delegated()[0]!.system).toContain('Write British English.');
  });

  test('it has its grants and what all are granted, and any other tool is absent and refused', async () => {
    const attempts = {
      calls: [
        { name: 'write_file', input: { path: 'b.txt', content: 'b' } },
        { name: 'mcp__other__get-sum', input: { a: 1, b: 2 } },
        { name: 'agent__explore', input: { prompt: 'Look.' } },
        { name: 'skill', input: { name: 'deploy' } },
        { name: 'skill', input: { name: 'tidy' } },
        { name: 'mcp__demo__echo', input: { message: 'hello' } },
      ],
    };
    await delegate('reader', play([attempts, 'Tried.']), { ...skill('tidy'), ...skill('deploy') });
    const [first, last] = delegated();
    expect(toolNames(first)).toEqual([
      'ls',
      'read_file',
      'mcp__demo__echo',
      'mcp__demo__toggle-simulated-logging',
      'skill',
    ]);
    expect(JSON.stringify(first!.tools)).not.toContain('deploy');
    expect(last!.results).toEqual([
      ...attempts.calls.slice(0, 3).map(({ name }) => expect.stringContaining(`You have no tool called ${name}`)),
      expect.not.stringContaining('Steps of deploy'),
      expect.stringContaining('Steps of tidy'),
      'Echo: hello',
    ]);

    bot.model.calls.length = 0;
    await delegate('pinned', () => 'Done.');
    expect(toolNames(delegated()[0])).toEqual(['ls']);
  });

  test('the main agent calls MCP tools, and a server that is down costs only its own', async () => {
    bot.model.script = play([calling('mcp__other__get-sum', { a: 1, b: 2 }), echo]);
    expect(await bot.say(newIssue(), '@daiv add')).toEqual([expect.stringContaining('is 3')]);
    expect(toolNames(bot.model.calls[0]).filter((name) => /^(mcp|agent)__/.test(name))).toEqual([
      ...['mcp__demo__echo', 'mcp__demo__toggle-simulated-logging', 'mcp__other__get-sum'],
      ...['agent__general-purpose', 'agent__explore', 'agent__pinned', 'agent__reader'],
    ]);
  });

  test.each(['general-purpose', 'mine'])("%s has each of the main agent's tools but delegation", async (name) => {
    await delegate(name, () => 'Done.', { '.agents/subagents/a.md': subagentFile({ name: 'mine' }) });
    const own = toolNames(delegated()[0]);
    expect(own).toEqual(toolNames(bot.model.calls[0]).filter((tool) => !tool.startsWith('agent__')));
    expect(own).toEqual(
      expect.arrayContaining([
        'edit_file',
        'forge_read',
        'web_search',
        'web_fetch',
        'write_todos',
        'mcp__demo__echo',
        'skill',
      ]),
    );
  });

  test.skipIf(lacks('bwrap'))('general-purpose runs commands in the sandbox, on the files of the run', async () => {
    const answer = await delegate('general-purpose', play([calling('bash', { command: 'tr a z < a.txt' }), echo]));
    expect(answer).toMatch(/^z\b/);
  });

  test("a detector has the four tools that read, and none of the run's others", async () => {
    await review(open().request, reviewers());
    const lists = new Set(bot.model.calls.map((call) => toolNames(call).join(' ')));
    expect([...lists]).toEqual(['ls read_file glob grep report_findings judge_findings']);
  });

  test("a detector whose configured model fails is served by the main agent's fallback", async () => {
    const config = { '.daiv.yml': 'models: { subagents: { cr-security: "anthropic:claude-typo" } }' };
    const script = reviewers();
    await review(open({ base: config }).request, (call) =>
      call.model === 'claude-typo' ? { fail: 'unknown-model' } : script(call),
    );
    const served = bot.model.calls.filter((call) => seatOf(call) === 'cr-security');
    expect(served.map(({ model }) => model)).toEqual(['claude-typo', 'claude-opus-5-5']);
  });

  test('/agents names every built-in subagent and detector', async () => {
    const [view] = await bot.say(newIssue(), '/agents');
    const detectors = ['correctness', 'security', 'performance', 'structure', 'tests', 'custom-rules'];
    for (const name of ['general-purpose', 'explore', ...detectors.map((name) => `cr-${name}`)])
      expect(view).toContain(`| \`${name}\` |`);
  });

  test('a plan has only the MCP tools that say they are read-only, in a defined agent too', async () => {
    const main = play([calling('agent__reader', { prompt: 'Go.' }), 'The plan.']);
    bot.model.script = (call) => (isDelegated(call) ? 'Read.' : main(call));
    await newIssue().label('daiv');
    await bot.idle();
    const remote = (call?: SeenCall) => toolNames(call).filter((name) => name.startsWith('mcp__'));
    expect(remote(bot.model.calls[0])).toEqual(['mcp__demo__echo', 'mcp__other__get-sum']);
    expect(remote(delegated()[0])).toEqual(['mcp__demo__echo']);
  });

  test('/agents lists them, and says who lost a name and what is not in effect', async () => {
    const issue = newIssue({
      '.agents/subagents/mine.md': subagentFile({ name: 'Reader' }),
      '.daiv.yml': 'models: { subagents: { pinned: opus } }',
    });
    const [view] = await bot.say(issue, '/agents');
    expect(view).toContain('| `pinned` | Stays on its own models. | `anthropic:claude-haiku-5-5` (its definition)');
    expect(view).toMatch(/mine\.md` is skipped: the name "Reader" is taken by an agent of the operator's/);
    expect(view).toMatch(/agents\.explore`: the name "explore" is reserved for a built-in/);
    expect(view).toMatch(/agents\.stranded`: it is not offered, because none of its models/);
    expect(view).toMatch(/models\.subagents\.pinned\.model`: the operator has fixed/);
    expect(view).toMatch(/`down` is absent: .*nonexistent/);
    expect(view).not.toContain('Serves one repository');
  });
});

test("an alias in a slot stays on the operator's provider, wherever the main agent is moved", async () => {
  const settings = {
    agent: { model: 'local:small' },
    providers: { local: { type: 'openai-compatible', base_url: 'http://127.0.0.1:9/v1' } },
    agents: { pinned: { description: 'Stays here.', models: { primary: 'haiku' } } },
  };
  const cwd = tempDir({
    'daiv.yml': JSON.stringify(settings),
    '.daiv.yml': 'models: { agent: { model: anthropic:claude-opus-5-5 } }',
  });
  const { stdout } = await daiv(['agents', '--json'], {
    cwd,
    env: { DAIV_CONFIG: join(cwd, 'daiv.yml'), ANTHROPIC_API_KEY: 'a-key' },
  });
  const { agents } = JSON.parse(stdout);
  expect(agents[0]).toMatchObject({ model: 'anthropic:claude-opus-5-5' });
  expect(agents.at(-1)).toMatchObject({ name: 'pinned', model: 'local:small', fallbacks: [] });
});

describe('a grant', () => {
  const mcp_servers = { browser: { device: 'Laptop' } };
  const granting = (grants: object) => ({ agents: { helper: { description: 'Helps.', grants } } });
  const load = (settings: object) =>
    readSettings({}, { name: 'daiv.yml', text: JSON.stringify({ mcp_servers, ...settings }) });

  test.each([
    [
      'agents.helper.grants.tools: "mcp__docs__search" comes from an MCP server',
      granting({ tools: ['mcp__docs__search'] }),
    ],
    ['agents.helper.grants.tools: there is no tool called "raed_file": use ls,', granting({ tools: ['raed_file'] })],
    ['agents.helper.grants.tools: web_fetch is switched off', granting({ tools: ['web_fetch'] })],
    ['agents.helper.grants.servers: there is no server called "mail"', granting({ servers: ['mail'] })],
    [
      'agents.helper.grants.servers: "browser" is on the device "laptop". Grant that too',
      granting({ servers: ['browser'] }),
    ],
    [
      'agents.helper.grants.devices: no server under mcp_servers is on a device called "phone"',
      granting({ devices: ['phone'] }),
    ],
    ['resource_access.servers: "browser" is on the device', { resource_access: { servers: ['browser'] } }],
    ['agents.mail triage: use an id of letters', { agents: { 'mail triage': { description: 'Sorts.' } } }],
    ['agents.helper: needs a valid description', { agents: { helper: { title: 'Helper' } } }],
  ])('is refused at load: %s', (reason, settings) => {
    expect(() => load(settings)).toThrow(`daiv.yml: ${reason}`);
  });

  test('of a server needs its device, from the agent or from resource_access', () => {
    expect(load(granting({ servers: 'Browser', devices: 'laptop', tools: 'forge_*, LS' })).agents.size).toBe(1);
    expect(load({ ...granting({ servers: ['browser'] }), resource_access: { devices: ['LAPTOP'] } }).agents.size).toBe(
      1,
    );
  });

  test('that is impossible keeps the server from starting', async () => {
    const DAIV_CONFIG = join(tempDir({ 'daiv.yml': JSON.stringify(granting({ servers: ['mail'] })) }), 'daiv.yml');
    const { code, stderr } = await daiv(['serve'], { env: { DAIV_CONFIG, PORT: '0' } });
    expect([code, stderr]).toEqual([1, expect.stringContaining('there is no server called "mail"')]);
  });
});
