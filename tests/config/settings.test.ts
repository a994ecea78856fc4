import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { matchesAny, matchesRepository } from '../../src/config/patterns.ts';
import { readServerSettings } from '../../src/config/server.ts';
import { readSettings } from '../../src/config/settings.ts';
import { SAVED_AS } from '../support/project.ts';

const read = (text: string, env = {}) => readSettings(env, { name: 'daiv.yml', text });

describe("the operator's settings", () => {
  it('merge field by field, the environment over the file', () => {
    const { agent, models } = read(
      'agent: { model: a, thinking_level: low }\nmodels: { subagents: { Explore: { model: b, thinking_level: low }, x: c } }',
      {
        DAIV_AGENT_MODEL_NAME: 'd',
        DAIV_AGENT_THINKING_LEVEL: '',
        DAIV_AGENT_SUBAGENT_MODELS: '{"explore": "e", "x": {"thinking_level": false}, "y": null}',
        DAIV_MODEL_MAX_RETRIES: '0',
      },
    );
    expect(agent).toMatchObject({ model: 'd', thinking_level: 'low' });
    expect(models.max_retries).toBe(0);
    expect(Object.fromEntries(models.subagents)).toEqual({
      explore: { model: 'e', thinking_level: 'low' },
      x: { model: 'c', thinking_level: 'off' },
    });
  });

  it.each(Object.entries(SAVED_AS))('are the same with %s', (_, save) => {
    const text = 'providers:\n  openai:\n    enabled: No\nagent:\n  instructions: Répondez\n  thinking_level: HIGH\n';
    const settings = read(save(text));
    expect(settings).toEqual(read(text));
    expect([settings.providers.get('openai')!.enabled, settings.agent.thinking_level]).toEqual([false, 'high']);
  });

  it('drop a bad level or key of an entry, and keep the rest', () => {
    const { models, problems } = read('', {
      DAIV_AGENT_SKILL_MODELS: '{"code-review": {"model": "opus", "thinking_level": "max", "colour": 1}}',
    });
    expect(models.skills.get('code-review')).toEqual({ model: 'opus' });
    expect(problems.map(({ where }) => where)).toEqual([
      'DAIV_AGENT_SKILL_MODELS.code-review.thinking_level',
      'DAIV_AGENT_SKILL_MODELS.code-review.colour',
    ]);
  });

  it.each([
    ['repositorys: [a]', {}, /daiv.yml: repositorys: unknown key: the keys here are repositories/],
    ['limits: { run_cost_usd: "$5" }', {}, /limits.run_cost_usd: "\$5" is not valid: use a number/],
    ['agent: [a', {}, /daiv.yml is not valid YAML.*line 1/],
    ['OPENAI_API_KEY=a-secret', {}, /^daiv\.yml: write it as "key: value" lines\.$/],
    ['repositories:\n  - acme/*\n  - !acme/secret', {}, /quotes around one that starts with !/],
    ['providers: { local: {} }', {}, /providers.local needs a base_url/],
    ['models: { prices: { "a:b": { input: 1 } } }', {}, /models.prices.a:b: needs a valid output/],
    ['', { DAIV_AGENT_THINKING_LEVEL: 'max' }, /DAIV_AGENT_THINKING_LEVEL: "max" is not valid: use one of/],
    ['', { DAIV_AGENT_SUBAGENT_MODELS: 'explore=opus' }, /not a JSON object/],
    ['', { OPENAI_BASE_URL: 'localhost:1' }, /OPENAI_BASE_URL is not valid.*https:/],
  ])('refuse %j %j', (text, env, message) => {
    expect(() => read(text, env)).toThrow(message);
  });
});

describe("the server's settings", () => {
  const secret = { CODEBASE_GITHUB_WEBHOOK_SECRET: 's' };

  it('take a private key on one line, and an API address for the site', () => {
    const privateKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
      type: 'pkcs1',
      format: 'pem',
    }) as string;
    const { github } = readServerSettings({
      ...secret,
      CODEBASE_GITHUB_URL: 'https://git.example/api/v3/',
      CODEBASE_GITHUB_APP_ID: '1',
      CODEBASE_GITHUB_PRIVATE_KEY: privateKey.replaceAll('\n', '\\n'),
    });
    expect(github).toEqual({
      url: 'https://git.example',
      webhookSecret: 's',
      auth: { kind: 'app', appId: '1', privateKey },
    });
  });

  it('leave a platform off until it has a webhook secret', () => {
    expect(readServerSettings({ CODEBASE_GITLAB_AUTH_TOKEN: 't' })).toMatchObject({
      gitlab: undefined,
      incomplete: ['GitLab is off: set CODEBASE_GITLAB_WEBHOOK_SECRET.'],
    });
  });

  it.each(
    Object.entries({
      PORT: 'http',
      DATABASE_URL: 'mysql://u:hunter2@h/d',
      CODEBASE_GITHUB_PRIVATE_KEY: 'hunter2.pem',
      CODEBASE_GITLAB_URL: 'https://u:hunter2@h',
    }),
  )('refuse a bad %s without repeating it', (name, value) => {
    expect(() => readServerSettings({ [name]: value })).toThrow(new RegExp(`^${name} is not valid(?!.*hunter2)`));
  });
});

describe('patterns', () => {
  it.each([
    ['Acme/app', ['acme/*'], true],
    ['acme/team/app', ['acme/*'], false],
    ['acme/.github', ['**'], true],
    ['acme/secret', ['acme/**', '!acme/secret'], false],
    ['acme/app', [], false],
  ])('repository %s in %j is %s', (path, patterns, expected) =>
    expect(matchesRepository(path, patterns)).toBe(expected),
  );

  it.each([
    ['a/b/c.csv', '*.csv', true],
    ['c.csv', '**/*.csv', true],
    ['data/.hidden/x', 'data/*', true],
    ['app/(group)/x', 'app/(group)/*', true],
    ['a/data/x', 'data/*', false],
  ])('file %s under %s is %s', (path, pattern, expected) => expect(matchesAny(path, [pattern])).toBe(expected));
});
