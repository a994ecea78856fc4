import { describe, expect, it } from 'vitest';
import { subagentFile } from '../support/bot.ts';
import { type ProjectSetUp, projectOf, TOOLS } from '../support/project.ts';
import { logOf } from './support.ts';

const SONNET = 'anthropic:claude-sonnet-5-5';
const OPUS = 'anthropic:claude-opus-5-5';
const HAIKU = 'anthropic:claude-haiku-5-5';
const LOCAL = 'providers: { local: { base_url: "http://127.0.0.1:1/v1" } }\n';
const only = (provider: string) => ({ ANTHROPIC_API_KEY: '', [`${provider}_API_KEY`]: 'key' });
const withFile = (fields: Record<string, string>, config = '', setUp?: ProjectSetUp) =>
  projectOf({ '.agents/subagents/a.md': subagentFile({ name: 'a', ...fields }), '.daiv.yml': config }, setUp);

describe('a model as people write it', () => {
  const env = { OPENAI_API_KEY: 'key', GOOGLE_API_KEY: 'key' };
  it.each([
    ['inherit', SONNET],
    ['Opus', OPUS],
    ['cheap', HAIKU],
    ['claude-haiku-5.5', HAIKU],
    ['GPT-5', 'openai:gpt-5'],
    ['o4-mini', 'openai:o4-mini'],
    ['gemini-3.8-flash', 'google:gemini-3.8-flash'],
    ['google_genai:gemini-3.8-flash', 'google:gemini-3.8-flash'],
    ['Anthropic:Claude-Opus-5-5', OPUS],
    ['openai/gpt-5.5', 'openai:gpt-5.5'],
    ['local:Qwen3:32B', 'local:Qwen3:32B'],
    ['local/qwen3:32b', 'local:qwen3:32b'],
  ])('%s is %s', async (model, expected) => {
    const project = await withFile({ model }, '', { env, settings: `${LOCAL}models: { aliases: { Cheap: haiku } }` });
    expect(project.agent('a').model).toBe(expected);
  });

  it.each([
    ['OPENROUTER', 'openrouter:anthropic/claude-opus-5.5'],
    ['OPENAI', 'openai:gpt-6.2-sol'],
  ])('opus on %s is %s', async (provider, expected) => {
    expect((await withFile({ model: 'opus' }, '', { env: only(provider) })).agent('a').model).toBe(expected);
  });

  it.each(['GPT-4.1 (copilot)', '["gpt-5", "opus"]', 'gpt-5', 'fast', 'mistral/large', 'nowhere:x', 'anthropic:'])(
    '%s is skipped, with a spelling that works',
    async (model) => {
      const setUp = { env: only('OPENROUTER') };
      const { skipped } = await withFile({ model }, '', setUp);
      const spelling = /A spelling that works is (\S+)/.exec(skipped[0]!.reason)![1]!;
      expect((await withFile({ model: spelling }, '', setUp)).skipped).toEqual([]);
    },
  );

  it('is checked only for its form when no provider is configured', async () => {
    const setUp = { env: { ANTHROPIC_API_KEY: '' } };
    const project = await withFile({ model: 'local:x' }, '', setUp);
    expect(project.agent('a').model).toBe('local:x');
    expect(project.main.unusable).toContain('No model provider');
    expect((await withFile({ model: 'two words' }, '', setUp)).skipped).toHaveLength(1);
  });
});

describe('the roster', () => {
  it("runs explore on its own model where that can be built, and otherwise on the main agent's", async () => {
    expect((await projectOf({}, { env: only('OPENROUTER') })).agent('explore')).toMatchObject({
      model: 'openrouter:anthropic/claude-haiku-5.5',
      modelSource: 'file',
      thinkingSource: 'main',
      fallbacks: [{ model: 'openrouter:openai/gpt-6.1-sol', thinkingLevel: 'medium' }],
    });
    const project = await projectOf({});
    expect(project.agent('explore')).toMatchObject({
      model: SONNET,
      modelSource: 'main',
      tools: ['ls', 'read_file', 'glob', 'grep'],
    });
    expect(project.problems).toEqual([]);
  });

  it("gives the code-review skill's model and level to the six detectors and to nobody else", async () => {
    const { agents } = await withFile({}, 'models: { skills: { code-review: { model: opus, thinking_level: low } } }');
    const inheriting = agents.filter(({ model, thinkingLevel }) => model === OPUS || thinkingLevel === 'low');
    expect(inheriting.map(({ name }) => name)).toEqual(
      ['correctness', 'security', 'performance', 'structure', 'tests', 'custom-rules'].map((name) => `cr-${name}`),
    );
  });

  it('lets an entry beat what was picked for the run', async () => {
    const choice = { model: 'opus', max: true };
    const project = await withFile({ thinking_level: 'off' }, 'models: { subagents: { A: haiku } }', { choice });
    expect(project.agent('a')).toMatchObject({ model: HAIKU, thinkingLevel: 'off' });
    expect(project.agent('general-purpose')).toMatchObject({ model: OPUS, thinkingLevel: 'high' });
  });

  it.each(['general-purpose', 'explore', 'cr-security', 'a'])(
    "gives %s its entry's model and level, whoever wrote it and whatever the run picked",
    async (name) => {
      const entries = JSON.stringify({ [name]: { model: 'haiku', thinking_level: 'minimal' } });
      const [file, choice] = [
        { model: 'sonnet', thinking_level: 'low' },
        { model: 'opus', max: true },
      ];
      const projects = await Promise.all([
        withFile(file, `models: { subagents: ${entries} }`, { choice }),
        withFile(file, '', { choice, env: { DAIV_AGENT_SUBAGENT_MODELS: entries } }),
      ]);
      for (const { agent } of projects) expect(agent(name)).toMatchObject({ model: HAIKU, thinkingLevel: 'minimal' });
    },
  );

  it("gives a file that sets neither the main agent's model and level", async () => {
    const project = await withFile({}, '', { choice: { model: 'opus', thinkingLevel: 'xhigh' } });
    expect(project.agent('a')).toMatchObject({ model: OPUS, thinkingLevel: 'xhigh' });
  });

  it('keeps a subagent that has a configured model, even if neither that nor its own can be built', async () => {
    const project = await withFile({ model: 'nowhere:x' }, '', {
      env: { DAIV_AGENT_SUBAGENT_MODELS: '{"a": "openai:gpt-5"}' },
    });
    expect(project.agent('a')).toMatchObject({ model: SONNET, modelSource: 'main' });
    expect(project.problems).toEqual([
      { where: "the operator's settings: models.subagents.a", reason: expect.stringContaining('OPENAI_API_KEY') },
    ]);
  });

  it.each([
    ['unknown', 'nowhere:x'],
    ['disabled', 'google:gemini-3.8-flash'],
    ['without a key', 'openai:gpt-5'],
  ])("logs an entry whose provider is %s as an error, and uses the file's model", async (_, model) => {
    const setUp = { env: { GOOGLE_API_KEY: 'key' }, settings: 'providers: { google: { enabled: false } }' };
    const project = await withFile({ model: 'opus' }, `models: { subagents: { a: "${model}" } }`, setUp);
    expect(project.agent('a')).toMatchObject({ model: OPUS, modelSource: 'file' });
    expect(logOf(project)).toEqual([expect.stringMatching(/^ERROR .daiv.yml: models.subagents.a: cannot use/)]);
  });

  it('logs a warning for an unknown level, and keeps the rest of the file', async () => {
    const project = await withFile({ model: 'opus', thinking_level: 'huge' });
    expect(project.agent('a')).toMatchObject({ model: OPUS, thinkingSource: 'main' });
    expect(logOf(project)).toEqual([expect.stringMatching(/^WARN .*a\.md: Its thinking_level "huge" is dropped/)]);
  });

  it("bounds every model that a repository names by models.allowed, but not the operator's", async () => {
    const config =
      'models: { agent: { model: opus, fallback_model: opus }, subagents: { explore: opus, cr-tests: haiku }, skills: { code-review: opus } }';
    const settings = 'models: { allowed: ["*haiku*"], subagents: { general-purpose: opus } }';
    const { main, agents, skipped, problems } = await withFile({ model: 'opus' }, config, { settings });
    expect(main.model).toBe(SONNET);
    expect(agents.filter(({ model }) => model !== SONNET).map(({ name }) => name)).toEqual([
      'general-purpose',
      'cr-tests',
    ]);
    expect([...skipped, ...problems].map(({ reason }) => reason)).toEqual(
      Array(5).fill(expect.stringContaining('allows only')),
    );
  });

  it("does not let a repository's provider bring in stock models that the operator does not allow", async () => {
    const setUp = { settings: 'models: { allowed: ["openai:gpt-small"] }', env: { OPENAI_API_KEY: 'key' } };
    const files = { '.daiv.yml': 'models: { agent: { model: "openai:gpt-small" } }' };
    const { main } = await projectOf(files, { ...setUp, choice: { max: true } });
    expect(new Set([main, ...main.fallbacks].map(({ model }) => model))).toEqual(new Set(['openai:gpt-small']));
  });

  it('runs no agent while the configuration is misnamed .daiv.yaml', async () => {
    expect(await projectOf({ '.daiv.yaml': 'allowed_usernames: [a]' })).toMatchObject({
      unreadable: expect.stringContaining('Rename it'),
      locked: expect.any(String),
    });
  });

  it('narrows tools from .daiv.yml, never from the file', async () => {
    const declared = await withFile({ tools: 'Read, Bash' });
    expect(declared.agent('a').tools).toEqual(TOOLS);
    const line = /subagents: .*/.exec(declared.agent('a').notes[0]!)![0];
    expect((await withFile({ tools: 'Read, Bash' }, line)).agent('a')).toMatchObject({
      tools: ['read_file'],
      notes: [],
    });
    expect(
      (await withFile({}, 'subagents: { explore: { tools: [grep, write_file] } }')).agent('explore').tools,
    ).toEqual(['grep']);
  });

  it('reports an entry or a tool whose name matches nothing', async () => {
    const { problems } = await withFile({}, 'subagents: { a: { tools: [grpe] } }\nmodels: { subagents: { b: opus } }');
    expect(problems.map(({ reason }) => reason)).toEqual([
      expect.stringContaining('"grpe"'),
      expect.stringContaining('no subagent has this name'),
    ]);
  });

  it('matches a name however its accents are encoded', async () => {
    const project = await withFile({ name: 'café'.normalize('NFD') }, 'models: { subagents: { CAFÉ: opus } }');
    expect(project.agent('café').model).toBe(OPUS);
  });
});

describe('the main model', () => {
  const config = { '.daiv.yml': 'models: { agent: { model: claude-repository, thinking_level: low } }' };
  const env = { DAIV_AGENT_MODEL_NAME: 'claude-operator', DAIV_AGENT_MAX_MODEL_NAME: 'claude-max' };
  it.each([
    [config, { model: 'claude-picked', max: true, thinkingLevel: 'off' as const }, 'picked', 'off'],
    [config, { max: true }, 'max', 'high'],
    [config, {}, 'repository', 'low'],
    [{}, {}, 'operator', 'medium'],
  ])('is chosen in order (%#)', async (files, choice, model, thinkingLevel) => {
    expect((await projectOf(files, { env, choice })).main).toMatchObject({
      model: `anthropic:claude-${model}`,
      thinkingLevel,
    });
  });

  it('never falls back from a local model to a cloud unless told to', async () => {
    const { main } = await projectOf({}, { settings: `${LOCAL}agent: { model: "local:qwen" }`, choice: { max: true } });
    expect(new Set([main, ...main.fallbacks].map(({ model }) => model))).toEqual(new Set(['local:qwen']));
  });

  it('has to be named when the only provider is a local one', async () => {
    expect((await projectOf({}, { env: { ANTHROPIC_API_KEY: '' }, settings: LOCAL })).main.unusable).toContain(
      'DAIV_AGENT_MODEL_NAME',
    );
  });
});
