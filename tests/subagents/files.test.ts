import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { parseDefinition } from '../../src/subagents/definition.ts';
import { subagentFile } from '../support/bot.ts';
import { projectOf, SAVED_AS } from '../support/project.ts';
import { type Files, tempDir } from '../support/temp.ts';
import { logOf } from './support.ts';

const inFolder = (files: Files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`.agents/subagents/${name}`, text]));
const definitionOf = (frontMatter: string) => (parseDefinition(`---\n${frontMatter}\n---\nBody.`) as any).definition;

describe('a description', () => {
  it.each([
    ['Use when: it breaks', 'Use when: it breaks'],
    ['Fixes issue #12 in C# code', 'Fixes issue #12 in C# code'],
    ['"Quoted: with \\"escapes\\"\\nand lines"', 'Quoted: with "escapes"\nand lines'],
    ["'It''s quoted' # a comment", "It's quoted"],
    ['"Quoted" at first only', '"Quoted" at first only'],
    ["'The author's quotes'", "The author's quotes"],
    ['"Reads C:\\dir and \\d+"', 'Reads C:\\dir and \\d+'],
    ['>\n  Folded\n  lines.', 'Folded lines.'],
    ['|-\n  Kept\n  lines.', 'Kept\nlines.'],
    ['>\nNot indented.', 'Not indented.'],
    ['\n  On the next\n\tline.', 'On the next line.'],
    ['\n  "Quoted on the next line."', 'Quoted on the next line.'],
    ['[beta] *Bold* & `odd` starts', '[beta] *Bold* & `odd` starts'],
    ['Runs on.\nNote: over a line\nuser: "and a dialogue"', 'Runs on. Note: over a line user: "and a dialogue"'],
    [
      'Examples:\n\n<example>\nname: other\nmodel: x\n</example>',
      'Examples:\n<example> name: other model: x </example>',
    ],
    ['Mentions an <example> tag', 'Mentions an <example> tag'],
    ['Ends here.\n# a comment', 'Ends here.'],
  ])('%j is read whole', (written, description) => {
    expect(definitionOf(`name: a\ndescription: ${written}\nmodel: opus`)).toMatchObject({
      name: 'a',
      description,
      model: 'opus',
    });
  });

  it('comes back as a YAML library wrote it, whatever it holds', () => {
    const text = fc.array(
      fc.constantFrom('a', 'é', ' ', '\n', ': ', ' #', '"', "'", '\\', '-', '[', '*', '|', 'name: x'),
      { maxLength: 60 },
    );
    fc.assert(
      fc.property(text, (pieces) => {
        const description = `${pieces.join('')}.`.trim();
        expect(definitionOf(stringify({ description, name: 'a' }))).toMatchObject({ name: 'a', description });
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe('front matter', () => {
  it.each([
    ['a repeated key', 'name: old\nname: a\ndescription: D'],
    ['an unparseable key that is ignored', 'tools: *\nname: a\nhooks: [unclosed\ndescription: D'],
    ['nested keys of the same name', 'name: a\ndescription: D\nmeta:\n  name: b\n  description: E'],
    ['capitalised keys of other products', 'name: a\ndescription: D\nAuthor: Someone\ncontext: fork\nexamples: [x]'],
    ['no space after the colon', 'name:a\ndescription:D'],
    ['indentation throughout', '  name: a\n  description: D'],
    ['a comment after the name', 'name: a # short\n"description": D'],
  ])('may have %s', (_, frontMatter) => {
    expect(definitionOf(frontMatter)).toMatchObject({ name: 'a', description: 'D', instructions: 'Body.' });
  });

  it.each([
    ['minimal', 'minimal'],
    ['HIGH', 'high'],
    ['xhigh', 'xhigh'],
    ['false', 'off'],
    ['No', 'off'],
    ['off', 'off'],
  ])('reads the level %s', (written, level) => {
    expect(definitionOf(`name: a\ndescription: D\nthinking_level: ${written}`)).toMatchObject({
      thinkingLevel: level,
      warnings: [],
    });
  });

  it('drops an unknown level with a warning', () => {
    expect(definitionOf('name: a\ndescription: D\nthinking_level: huge')).toMatchObject({
      thinkingLevel: undefined,
      warnings: [expect.stringContaining('"huge"')],
    });
  });

  it('is never run as code', () => {
    expect(parseDefinition('---js\n{ name: (globalThis.ran = "a"), description: "D" }\n---\nBody.').outcome).toBe(
      'skipped',
    );
    expect(globalThis).not.toHaveProperty('ran');
  });

  it.each(Object.entries(SAVED_AS))('gives the same subagent with %s', async (_, save) => {
    const text = subagentFile(
      { name: 'révision', description: 'Vérifie: tout', model: 'opus', thinking_level: 'low' },
      'Body.',
    );
    const [clean, saved] = await Promise.all([text, save(text)].map((file) => projectOf(inFolder({ 'a.md': file }))));
    expect(clean!.agent('révision')).toMatchObject({
      description: 'Vérifie: tout',
      model: 'anthropic:claude-opus-5-5',
      thinkingLevel: 'low',
    });
    expect(saved!.agents).toEqual(clean!.agents);
  });
});

describe('the folder', () => {
  it.each([
    ['# Notes\n\n---\nname: a\n---\n', 'no front matter'],
    ['---\nname: a\ndescription: D\n', 'never closed'],
    [subagentFile({}), 'no name'],
    [subagentFile({ name: '[a, b]' }), 'not one line of text'],
    [subagentFile({ name: 'a', description: '""' }), 'no description'],
    [subagentFile({ name: 'a' }, ' '), 'body is empty'],
    [subagentFile({ name: 'general-purpose' }), 'reserved'],
    [subagentFile({ name: 'explore' }), 'reserved'],
    [subagentFile({ name: 'CR-Tests' }), 'reserved'],
    [subagentFile({ name: 'Good' }), 'already taken by .agents/subagents/a.MD'],
    [subagentFile({ name: 'a', model: 'Claude Sonnet 4.5' }), 'A spelling that works is sonnet'],
    [subagentFile({ name: 'a' }, 'x'.repeat(512 * 1024)), 'over the limit of 512 KB'],
    [Buffer.from(`\uFEFF${subagentFile({ name: 'a' })}`, 'utf16le'), 'not UTF-8'],
    [Buffer.from(subagentFile({ name: 'café' }), 'latin1'), 'not UTF-8'],
  ])('skips file %# with a true reason, and loads the rest', async (text, reason) => {
    const { agents, skipped } = await projectOf(inFolder({ 'a.MD': subagentFile({ name: 'good' }), 'b.md': text }));
    expect(skipped).toEqual([{ file: '.agents/subagents/b.md', reason: expect.stringContaining(reason) }]);
    expect(agents.slice(8).map(({ name }) => name)).toEqual(['good']);
  });

  it('reads only regular Markdown files directly inside it', async () => {
    const root = tempDir(inFolder({ 'deep/a.md': subagentFile({ name: 'a' }), 'b.txt': subagentFile({ name: 'b' }) }));
    symlinkSync('b.txt', join(root, '.agents/subagents/link.md'));
    const { agents, skipped } = await projectOf(root);
    expect(agents).toHaveLength(8);
    expect(skipped).toEqual([
      { file: '.agents/subagents/link.md', reason: expect.stringContaining('not a regular file') },
    ]);
  });

  it('loads a hundred subagents, and accounts for every file past that in one warning for each limit', async () => {
    const files = Array.from({ length: 250 }, (_, n) => [`${n}.md`, subagentFile({ name: `a${n}` })]);
    const project = await projectOf(inFolder(Object.fromEntries(files)));
    expect(project.agents).toHaveLength(108);
    expect(project.skipped.flatMap(({ file, others = [] }) => [file, ...others])).toHaveLength(150);
    expect(logOf(project)).toEqual([
      expect.stringMatching(/^WARN .*can have 100 subagents.*99 later files/),
      expect.stringMatching(/^WARN .*first 200 files.*49 later files/),
    ]);
  });
});
