import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { repository } from '../support/git.ts';
import { tempDir, writeFiles } from '../support/temp.ts';
import { toolsAt } from './call.ts';

const filled = (paths: string[], content = 'needle\n') => Object.fromEntries(paths.map((path) => [path, content]));

describe('what is searched', () => {
  it('is what git tracks or would track', async () => {
    const { dir, commit } = repository();
    commit({
      '.gitignore': 'dist/\n*.log\n',
      '.ignore': 'src\n',
      ...filled(['.github/a', 'dist/kept', 'src/kept.log']),
    });
    writeFiles(dir, filled(['dist/built', 'src/new', 'src/run.log', '.git/needle']));
    const { glob, grep } = toolsAt(dir);
    expect(await glob({ pattern: '**/*' })).toBe('.github/a\n.gitignore\n.ignore\ndist/kept\nsrc/kept.log\nsrc/new');
    expect(await grep({ pattern: 'needle', path: 'src', glob: '*.log' })).toBe('src/kept.log\n1:needle');
    expect(await grep({ pattern: 'needle', path: 'dist' })).toBe('dist/built\n1:needle\n\ndist/kept\n1:needle');
  });

  it('honours .gitignore outside a repository too', async () => {
    const { glob } = toolsAt(tempDir({ '.gitignore': 'deps\n', ...filled(['deps/a.js', 'b.js']) }));
    expect(await glob({ pattern: '*.js' })).toBe('b.js');
  });

  it('never follows a tracked link that is ignored, nor a folder that became a link', async () => {
    const outside = tempDir({ secret: 'needle' });
    const { dir, commit } = repository();
    symlinkSync(join(outside, 'secret'), join(dir, 'secret'));
    commit({ '.gitignore': 'secret\n', 'd/secret': '' });
    rmSync(join(dir, 'd'), { recursive: true });
    symlinkSync(outside, join(dir, 'd'));
    expect(await toolsAt(dir).grep({ pattern: 'needle' })).toBe('No matches.');
  });
});

describe('glob', () => {
  const route = 'app/(shop)/[id]/page.tsx';
  const root = tempDir(filled(['a.ts', 'src/b.ts', 'src/deep/c.js', route]));

  it.each([
    [{ pattern: '*.ts' }, 'a.ts\nsrc/b.ts'],
    [{ pattern: './*.ts' }, 'a.ts'],
    [{ pattern: 'src/**/*.{ts,js}' }, 'src/b.ts\nsrc/deep/c.js'],
    [{ pattern: 'deep/*', path: 'src' }, 'src/deep/c.js'],
    [{ pattern: 'src/*.ts', path: 'src' }, 'src/b.ts'],
    [{ pattern: '!*.ts', path: 'src' }, 'src/deep/c.js'],
    [{ pattern: 'src/deep/' }, 'src/deep/c.js'],
    [{ pattern: 'app/(shop)/[id]/*' }, route],
    [{ pattern: '*.py' }, 'No files match.'],
  ])('picks the same files as grep for %j', async (input, expected) => {
    const { glob, grep } = toolsAt(root);
    expect(await glob(input)).toBe(expected);
    const matches = await grep({ ...input, pattern: 'needle', glob: input.pattern });
    expect(matches.replace(/\n1:needle\n?/g, '').replace('No matches', 'No files match')).toBe(expected);
  });

  it('takes an absolute pattern only inside the repository', async () => {
    expect(await toolsAt(root).glob({ pattern: `${root}/src/*.ts` })).toBe('src/b.ts');
    await expect(toolsAt(root).glob({ pattern: '../*' })).rejects.toThrow('inside the repository');
  });

  it('stops a pattern that would backtrack for hours', async () => {
    const { glob } = toolsAt(tempDir({ ['a'.repeat(200)]: '' }));
    await expect(glob({ pattern: `${'*a'.repeat(20)}b` })).rejects.toThrow('too slow');
  });

  it('cuts a long list', async () => {
    const { glob } = toolsAt(tempDir(filled(Array.from({ length: 350 }, (_, n) => `${1000 + n}`))));
    expect(await glob({ pattern: '*' })).toMatch(/^1000\n.*\n1299\n\[Cut: 300 of 350 files/s);
  });
});

describe('grep', () => {
  it('groups by file, and treats CRLF, odd names and a leading dash as ordinary', async () => {
    const { grep } = toolsAt(tempDir({ b: '-x\r\nno\r\né -X\r\n', 'a:1\n2': '-x', '-f': '-x' }));
    expect(await grep({ pattern: '(?i)-x$' })).toBe('-f\n1:-x\n\n"a:1\\n2"\n1:-x\n\nb\n1:-x\n3:é -X');
    expect(await grep({ pattern: '-(?=x)', path: '-f' })).toBe('-f\n1:-x');
  });

  it('shortens a huge line and names a binary file', async () => {
    const { grep } = toolsAt(tempDir({ long: `needle${'x'.repeat(1e6)}`, image: '\0needle' }));
    expect(await grep({ pattern: 'needle' })).toMatch(/^long\n1:needlex{294} \[\.\.\. omitted end of long line\]$/);
    expect(await grep({ pattern: 'needle', path: 'image' })).toBe('image\n[A binary file matches.]');
  });

  it('explains a bad pattern, and finds nothing in an empty tree', async () => {
    await expect(toolsAt(tempDir({ a: '' })).grep({ pattern: 'call(' })).rejects.toThrow(
      /^The pattern is not a valid regex: unclosed group\. Put \\ before/,
    );
    expect(await toolsAt(tempDir()).grep({ pattern: 'a' })).toBe('No matches.');
    expect(await toolsAt(tempDir()).glob({ pattern: 'a' })).toBe('No files match.');
  });

  it.each([
    [10, '1000 matches in 100 files'],
    [200, 'over 5000 matches'],
  ])('shows the first matches of 100 files with %i each', async (each, total) => {
    const names = Array.from({ length: 100 }, (_, n) => `f${100 + n}`);
    const result = await toolsAt(tempDir(filled(names, 'needle\n'.repeat(each)))).grep({ pattern: 'needle' });
    expect(result.match(/^f\d+/gm)).toEqual(names.slice(0, 200 / each));
    expect(result).toContain(`[Cut: 200 of ${total}.`);
  });
});
