import { chmodSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { tempDir } from '../support/temp.ts';
import { toolsAt } from './call.ts';

function file(content: string | Buffer) {
  const root = tempDir({ a: content });
  const tools = toolsAt(root);
  return {
    tools,
    path: join(root, 'a'),
    bytes: () => readFileSync(join(root, 'a')),
    edit: (old_string: string, new_string: string, replace_all?: boolean) =>
      tools.edit_file({ path: 'a', old_string, new_string, replace_all }),
  };
}

describe('edit_file', () => {
  it.each([
    ['replacement patterns as text', 'a b', 'b', "$& $' $1", "a $& $' $1"],
    ['a byte-order mark', '\ufeffaño', 'año', 'año 😀', '\ufeffaño 😀'],
    ['CRLF', 'a\r\nb\r\nc\r\n', 'a\nb', 'x\ny\nz', 'x\r\ny\r\nz\r\nc\r\n'],
    ['a new line at the end of a CRLF file', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
    ['a removed CRLF line', 'a\r\nb\r\nc', '\nb', '', 'a\r\nc'],
    ['mixed line ends in the context', 'a\nb\r\nc\nd', 'a\nb\nc\nd', 'a\nB\nB\nc\nd', 'a\nB\r\nB\r\nc\nd'],
    ['a model that sends CRLF', 'a\r\nb\r\n', 'a\r\nb', 'a\nb', 'a\nb\r\n'],
    ['CRLF in the new text alone', 'a\r\nb\r\n', 'a\nb', 'x\r\nb', 'x\r\nb\r\n'],
  ])('handles %s', async (_, before, from, to, after) => {
    const { edit, bytes } = file(before);
    await edit(from, to);
    expect(bytes().toString()).toBe(after);
  });

  it.each([
    ['x\r\ny\r\nx', 'x', 'z', 'more than once, first at lines 1 and 3'],
    ['a\nb a\r\nb', 'a\nb', 'z', 'more than once'],
    ['aaa', 'aa', 'z', 'more than once'],
    ['\tx', '  x', 'z', 'is not in a'],
    ['a\r\nfunction one() {\r\n\ta\xc3\xb1o();\r\n}', 'function one() {\n  año();', 'z', 'line 3:\n3\t\taño();\n4\t}'],
    ['a\n\treturn the value;\nb', '  return the value;\nb', 'z', 'line 2:\n2\t\treturn the value;\n3\tb'],
    ['return the value 1\nreturn the value 2', 'return the value 3', 'z', 'Read the file again'],
    ['x', '', 'z', 'is empty'],
    ['x', 'x', 'x', 'the same'],
    ['x\0', 'x', 'z', 'binary'],
    ['caf\xe9 x', 'x', 'é', 'not UTF-8'],
    ['caf\xe9', 'caf\ufffd', 'tea', 'not UTF-8'],
  ])('leaves %j alone when asked to replace %j with %j', async (before, from, to, reason) => {
    const { edit, bytes } = file(Buffer.from(before, 'latin1'));
    await expect(edit(from, to)).rejects.toThrow(reason);
    expect(bytes().toString('latin1')).toBe(before);
  });

  it('replaces every match when told to, and keeps the mode', async () => {
    const { edit, bytes, path } = file('x\r\nx\nx');
    chmodSync(path, 0o755);
    expect(await edit('x', 'y\nz', true)).toBe('Edited a at 3 places.');
    expect([bytes().toString(), statSync(path).mode & 0o777]).toEqual(['y\r\nz\r\ny\nz\ny\nz', 0o755]);
  });

  it('changes no other byte, in any encoding and with either line end', async () => {
    const { edit, bytes, path } = file('');
    const around = fc.string({ unit: fc.constantFrom('a', '\n', '\xe9', '\xff', '\xc3\xa9', '\x85', '\ra') });
    const inner = fc.string({ unit: fc.constantFrom('a', 'b', '\n', ' ', '$&', '\\') });
    const eol = fc.constantFrom('\n', '\r\n');
    await fc.assert(
      fc.asyncProperty(around, inner, inner, around, eol, async (before, old, to, after, eol) => {
        const saved = (middle: string) => `\n${before}${middle}${after}`.replaceAll('\n', eol);
        writeFileSync(path, saved(`${old}#${old}`), 'latin1');
        await edit(`${old}#${old}`, to);
        expect(bytes().toString('latin1')).toBe(saved(to));
      }),
      { seed: 5, numRuns: 300 },
    );
  });
});

describe('write_file', () => {
  it('creates folders, overwrites whole, and explains what is in the way', async () => {
    const { tools, bytes } = file('a long old text');
    expect(await tools.write_file({ path: 'x/y/z', content: 'z' })).toBe('Created x/y/z.');
    expect(await tools.write_file({ path: 'a', content: 'é' })).toBe('Overwrote a.');
    await expect(tools.write_file({ path: 'x', content: '' })).rejects.toThrow('is a folder');
    await expect(tools.write_file({ path: 'a/b', content: '' })).rejects.toThrow('a file is where');
    expect(bytes().toString()).toBe('é');
  });

  it.each([
    ['a\r\nb\r\n', 'c\nd\n', 'c\r\nd\r\n'],
    ['a\r\nb\r\nc\n', 'd\n', 'd\r\n'],
    ['a\r\nb\nc\n', 'd\n', 'd\n'],
    ['a\r\n', 'b\r\nc\n', 'b\r\nc\n'],
    ['\0\r\n', 'a\n', 'a\n'],
    ['', 'a\n', 'a\n'],
  ])('over %j, writes %j as %j', async (old, content, written) => {
    const { tools, bytes } = file(old);
    await tools.write_file({ path: 'a', content });
    expect(bytes().toString()).toBe(written);
  });
});

describe('parallel calls', () => {
  it('take effect in call order, past a failure', async () => {
    const { tools, edit } = file('start');
    const results = await Promise.all([
      tools.grep({ pattern: 'start' }),
      tools.write_file({ path: './a', content: '0' }),
      edit('absent', 'x').catch(() => 'failed'),
      ...Array.from({ length: 30 }, (_, n) => edit(`${n}`, `${n + 1}`)),
      tools.read_file({ path: 'a' }),
    ]);
    expect([results[0], results[2], results.at(-1)]).toEqual(['a\n1:start', 'failed', '1\t30']);
  });

  it('write nothing once cancelled', async () => {
    const { tools, bytes } = file('kept');
    const controller = new AbortController();
    const write = tools.write_file({ path: 'a', content: '' }, controller.signal);
    controller.abort(new Error('stopped'));
    await expect(write).rejects.toThrow('stopped');
    expect(bytes().toString()).toBe('kept');
  });
});
