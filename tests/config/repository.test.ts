import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { parseYaml } from '../../src/base/yaml.ts';
import { readRepositoryConfig, repositorySchema } from '../../src/config/repository.ts';
import { projectOf, SAVED_AS } from '../support/project.ts';

describe('.daiv.yml', () => {
  it.each(Object.entries(SAVED_AS))('is the same with %s', async (_, save) => {
    const text =
      'allowed_usernames:\n  - zoé\n  - 1234\nslash_commands:\n  enabled: no\nmodels:\n  subagents:\n    explore:\n      thinking_level: OFF\n';
    const { config, problems } = await projectOf({ '.daiv.yml': save(text) });
    expect(problems).toEqual([]);
    expect(config).toMatchObject({ allowed_usernames: ['zoé', '1234'], slash_commands: { enabled: false } });
    expect(config.models.subagents.get('explore')).toEqual({ thinking_level: 'off' });
  });

  it('keeps a name that looks like a number as it was written', () => {
    const { config } = readRepositoryConfig('allowed_usernames: [007, 1e3, 0x1f, 12345678901234567890, 42]');
    expect(config.allowed_usernames).toEqual(['007', '1e3', '0x1f', '12345678901234567890', '42']);
  });

  it('reads no-break spaces from a web page as spaces', () => {
    const text = 'allowed_usernames:\n  - ana\nmodels:\n  agent: opus\n';
    expect(readRepositoryConfig(text.replaceAll(' ', '\u00a0'))).toEqual(readRepositoryConfig(text));
  });

  it('leaves a no-break space inside a value, where a plain one would break the file', () => {
    expect(
      parseYaml('note:\u00a0Style:\u00a0be brief\nlist:\n  -\u00a0a -\u00a0b\nflow: { a:\u00a01, b:\u00a02 }'),
    ).toEqual({
      note: 'Style:\u00a0be brief',
      list: ['a -\u00a0b'],
      flow: { a: 1, b: 2 },
    });
  });

  it.each([
    ['```yaml\ndefault_branch: main\n```\n', 'Markdown fence'],
    ['review:\n  ignore: [*.svg]\n', 'quotes around a value that starts with *'],
  ])('names what is wrong with %j', (text, cause) => {
    expect(JSON.stringify(readRepositoryConfig(text))).toContain(cause);
  });

  it('drops a bad value alone, and cannot define a provider or raise a limit', () => {
    const { config, problems, locked } = readRepositoryConfig(
      'providers: { x: { base_url: "http://x" } }\nlimits: { turns: 9999 }\nissue_addressing: { enabled: maybe }\nmodels: { agent: { model: opus, thinking_level: 11 } }',
    );
    expect(config.models.agent).toEqual({ model: 'opus' });
    expect(config).not.toHaveProperty('providers');
    expect(problems.map(({ where }) => where.replace('.daiv.yml: ', ''))).toEqual([
      'providers',
      'limits',
      'issue_addressing.enabled',
      'models.agent.thinking_level',
    ]);
    expect(locked).toBeUndefined();
  });

  it("takes the main agent's model on one line, as it does a subagent's", () => {
    const { config, problems } = readRepositoryConfig('models:\n  agent: opus');
    expect([config.models.agent, problems]).toEqual([{ model: 'opus' }, []]);
  });

  it('takes keys with their dots, as the docs name them, and a switch without its "enabled"', () => {
    const typed = 'review.auto: true\nreview: { max_inline: 3 }\nmodels.subagents.a: b\nmodels.subagents.c: d\n';
    const nested = 'review: { auto: true, max_inline: 3 }\nmodels: { subagents: { a: b, c: d } }\n';
    const reading = readRepositoryConfig(`${typed}pipeline_watch: off`);
    expect(reading).toEqual(readRepositoryConfig(`${nested}pipeline_watch: { enabled: false }`));
    expect([reading.config.review.auto, reading.config.pipeline_watch.enabled]).toEqual([true, false]);
  });

  it('reports a key that is set twice, and then lets nobody in if it is the list of people', () => {
    expect(readRepositoryConfig('review.auto: true\nreview: { auto: false }').problems).toEqual([
      { where: '.daiv.yml: review', reason: expect.stringContaining('set twice') },
    ]);
    expect(readRepositoryConfig('allowed_usernames: [ana]\nallowed-usernames: []').locked).toContain('set twice');
  });

  it.each(['', '# nothing\n', '---\n', 'models:\nallowed_usernames:\n'])('takes %j for the defaults', (text) => {
    expect(readRepositoryConfig(text)).toEqual({ config: repositorySchema.parse({}), problems: [] });
  });

  const bomb = [
    'a: &a [x, x, x, x, x, x]',
    ...[...'bcdefghi'].map((name, n) => `${name}: &${name} [${Array(9).fill(`*${'abcdefgh'[n]}`)}]`),
  ].join('\n');
  it.each([
    ['- a list', '"key: value" lines'],
    ['a: 1\na: 2', 'unique at line 2'],
    [bomb, 'alias'],
    [`# ${'x'.repeat(256 * 1024)}`, '256 KB'],
    [Buffer.from('\uFEFFmodels: {}', 'utf16le'), 'not UTF-8'],
  ])('is unreadable as file %#, with the cause', async (text, cause) => {
    expect((await projectOf({ '.daiv.yml': text })).unreadable).toContain(cause);
  });

  it.each([
    ['allowed_usernames: [a', true],
    ['allowed_usernames: [a]\nmodels: [', true],
    ['allowed_usernames: [a, { b: c }]', true],
    [Buffer.from('\uFEFFallowed_usernames: [a]', 'utf16le').toString(), true],
    ['# allowed_usernames: [a]\nmodels: [', false],
  ])('locks everyone out under %j: %s', (text, expected) => {
    expect(readRepositoryConfig(text).locked !== undefined).toBe(expected);
  });

  it.each(['a: 1\n', '[', '- '])('refuses a file that repeats %j until it would stall the parser', (piece) => {
    expect(readRepositoryConfig(piece.repeat(40_000)).unreadable).toMatch(/over 5,000 keys/);
  });

  it('has a schema for editors that is up to date (update it with `npm test -- -u`)', async () => {
    const schema = z.toJSONSchema(repositorySchema, { io: 'input', target: 'draft-7' });
    await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot('../../docs/daiv.schema.json');
  });
});
