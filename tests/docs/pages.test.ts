import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse as parseEnv } from 'dotenv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { checkBridgeFile, readBridgeLink } from '../../src/config/bridge.ts';
import { readRepositoryConfig, repositorySchema } from '../../src/config/repository.ts';
import { readServerSettings } from '../../src/config/server.ts';
import { readSettings, settingsSchema } from '../../src/config/settings.ts';
import { parseCases } from '../../src/review/eval/cases.ts';
import { batchSchema, treeSchema } from '../../src/server/jobs/schemas.ts';
import { parseSkill } from '../../src/skills/definition.ts';
import { parseDefinition } from '../../src/subagents/definition.ts';
import { daiv } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';
import { linesOf, PAGES, partsOf } from './pages.ts';

// What can be run is run by examples.test.ts.

const read = (path: string) => readFileSync(path, 'utf8');

const SERVICES = Object.keys(parse(read('docker-compose.yml')).services);
const SOURCE = [
  'docker-compose.yml',
  ...readdirSync('src', { recursive: true }).flatMap((path) => (/\.ts$/.test(`${path}`) ? `src/${path}` : [])),
]
  .map(read)
  .join();

const anchorsOf = (page: string) =>
  Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const helps = new Map<string, Promise<string>>();
function helpOf(words: string) {
  if (!helps.has(words))
    helps.set(
      words,
      daiv([...words.split(' '), '--help']).then(({ stdout }) => stdout),
    );
  return helps.get(words)!;
}

/** Whose file an example is, where it does not say, is told by its keys. */
function yamlFaults(text: string): unknown[] {
  const value = parse(text);
  const named = /^# (\S+\.yml)/.exec(text)?.[1];
  if (value.services) return Object.keys(value.services).filter((name) => !SERVICES.includes(name));
  if (value.cases) return parseCases(text).bad;
  if (named ? named === '.daiv.yml' : Object.keys(value).every((key) => key in repositorySchema.shape))
    return readRepositoryConfig(text).problems;
  return readSettings({}, { name: 'daiv.yml', text: text.replace(/\/opt\/[\w-]+/g, tempDir()) }).problems;
}

/** An answer of the API, in which `…` stands for an id and a comment for a part that is shown elsewhere. */
function jsonFaults(text: string): unknown[] {
  const value = JSON.parse(
    text
      .replace(/\{ \/\*.*?\*\/ \}/g, '"elided"')
      .replace(/ \/\/ .*/g, '')
      .replaceAll('"…"', '"00000000-0000-4000-8000-000000000000"'),
  );
  const { error } = ('turns' in value ? treeSchema : batchSchema).strict().safeParse(value, { reportInput: true });
  return error?.issues.filter(({ input }) => input !== 'elided') ?? [];
}

function markdownFaults(text: string, page: string): unknown[] {
  const parsed = page === 'docs/skills.md' ? parseSkill(text) : parseDefinition(text);
  return parsed.outcome === 'skipped' ? [parsed.reason] : [];
}

function shellFaults(script: string): unknown[] {
  execFileSync('bash', ['-n'], { input: script });
  const services = linesOf(script).flatMap(
    (line) => /^docker compose (?:exec (?:-T )?(\w+)|stop ([\w ]+))/.exec(line)?.slice(1).join('').split(' ') ?? [],
  );
  return [
    ...services.filter((name) => !SERVICES.includes(name)),
    ...(script.match(/\bconfig\/\S*example\S*/g) ?? []).filter((path) => !existsSync(path)),
  ];
}

const CHECKS: Record<string, (text: string, page: string) => unknown[]> = {
  yaml: yamlFaults,
  json: jsonFaults,
  jsonc: jsonFaults,
  markdown: markdownFaults,
  sh: shellFaults,
};

async function isKnown(line: string) {
  const script = /^npm (?:run (?:--silent )?([\w-]+)|(start|test))/.exec(line)?.findLast(Boolean);
  if (script && !(script in manifest.scripts)) return false;
  const command = line.replace(/^npm run (setup|doctor)(?: --)?/, 'daiv $1');
  const [, words, rest = ''] =
    /(?:^(?:\w+=\S+ )*|\$\(|exec worker )daiv ((?:keys|setup) [a-z]+\b|[a-z-]+)(.*)/.exec(command) ?? [];
  if (!words) return true;
  const help = await helpOf(words);
  const flagsIn = (text: string): string[] => text.match(/--[a-z-]+/g) ?? [];
  const flags = flagsIn(rest.replace(/"[^"]*"|'[^']*'|#.*/g, ''));
  return help.includes(`Usage: daiv ${words}`) && flags.every((flag) => flagsIn(help).includes(flag));
}

describe.each(PAGES)('%s', (page) => {
  const { blocks, links, inline } = partsOf(page);
  const code = [...inline, ...blocks.flatMap(({ lang, value }) => (lang === 'sh' ? linesOf(value) : []))];

  it('links only to pages and headings that exist', () => {
    const broken = links.filter((link) => {
      if (/^https?:/.test(link)) return false;
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  it('shows examples that load', () => {
    // Nothing here can build an image.
    for (const { lang, value } of blocks.filter(({ lang }) => lang && lang !== 'dockerfile'))
      expect(CHECKS[lang!]?.(value, page), value).toEqual([]);
  });

  it('names only commands, flags and scripts that exist', async () => {
    const unknown: string[] = [];
    for (const line of code) if (!(await isKnown(line))) unknown.push(line);
    expect(unknown).toEqual([]);
  });

  // That page names another program's too.
  if (page !== 'docs/from-daiv.md')
    it('names only variables that are read', () => {
      const named = code.flatMap((line) => line.match(/\b(?:DAIV|CODEBASE)_\w*[A-Z]\b/g) ?? []);
      expect(named.filter((name) => !SOURCE.includes(name))).toEqual([]);
    });
});

describe('docs/configuration.md', () => {
  const [operator, repository] = read('docs/configuration.md').split('## `.daiv.yml`');
  const keysIn = (cell = '') => Array.from(cell.matchAll(/`([^`]+)`/g), ([, key]) => key!);

  it.each([
    ['the settings file', operator!.split('## Other variables')[0]!, 2, settingsSchema.parse({})],
    ['.daiv.yml', repository!, 1, repositorySchema.parse({})],
  ])('lists the keys of %s, with their defaults', (_, table, column, defaults: Record<string, any>) => {
    const rows = Array.from(table.matchAll(/^\| (`.*)/gm), ([, row]) => row!.split('|'));
    const listed = rows.flatMap(([keys]) => keysIn(keys));
    const isListed = (key: string) => listed.some((name) => `${name}.`.startsWith(`${key}.`));
    const all = Object.entries(defaults).flatMap(([key, value]) =>
      ['agent', 'models', 'limits'].includes(key) ? Object.keys(value).map((field) => `${key}.${field}`) : key,
    );
    expect(all.filter((key) => !isListed(key))).toEqual([]);
    for (const row of rows) {
      const [[key], [shown]] = [keysIn(row[0]), keysIn(row[column])];
      if (shown)
        expect(
          key!.split('.').reduce((value, name) => value[name], defaults),
          key,
        ).toEqual(parse(shown));
    }
  });
});

it("the bridge's example is a file that it takes, with the variables that are shown for it", () => {
  const blocks = partsOf('docs/external-agents.md').blocks.map(({ value }) => value);
  const at = blocks.findIndex((text) => text.includes('DAIV_BRIDGE_KEY='));
  const variables = parseEnv(blocks[at]!.replace('…', 'key'));
  expect(() => checkBridgeFile({ name: 'bridge.yml', text: blocks[at - 1]! })).not.toThrow();
  expect(readBridgeLink(variables).key).toBe('daiv_device_key');
});

it('the example files change nothing as they are, and load with their commented lines', () => {
  const [variables, text] = [parseEnv(read('config/.env.example')), read('config/daiv.example.yml')];
  expect(readSettings(variables, { name: 'daiv.yml', text })).toEqual(readSettings({}));
  expect(readServerSettings(variables)).toEqual(readServerSettings({}));
  expect(yamlFaults(text.replace(/^( *)# (?= *\w+:( |$))/gm, '$1'))).toEqual([]);
});
