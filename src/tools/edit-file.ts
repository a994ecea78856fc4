import { isUtf8 } from 'node:buffer';
import { constants } from 'node:fs';
import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.ts';
import { clip } from '../base/text.ts';
import { fileSize, isBinary, save, targetOf, withFile } from './tree.ts';

const MAX_MEGABYTES = 20;
/** A shorter match says nothing about which place was meant. */
const MIN_NEAR_CHARS = 12;
const NEAR = { lines: 3, chars: 1000 };
const NON_ASCII = /\P{ASCII}/u;

export function editFileTool(root: string): Tool {
  return defineTool({
    name: 'edit_file',
    description:
      'Replace text in a file. old_string must match exactly, without line numbers, and only once unless replace_all is set.',
    input: z.object({
      path: z.string(),
      old_string: z.string(),
      new_string: z.string(),
      replace_all: z.boolean().optional(),
    }),
    async run({ path, old_string, new_string, replace_all }) {
      if (old_string === '') throw new Error('old_string is empty. To create a file, use write_file.');
      if (old_string === new_string) throw new Error('old_string and new_string are the same: nothing would change.');
      const target = targetOf(root, path);
      if ((await fileSize(target)) > MAX_MEGABYTES * 2 ** 20) {
        throw new Error(`${path} is over ${MAX_MEGABYTES} MB, which is too large to edit.`);
      }
      const content = await withFile(target, constants.O_RDONLY, (file) => file.readFile());
      if (isBinary(content)) throw new Error(`${path} is a binary file and cannot be edited.`);
      if (!isUtf8(content) && (NON_ASCII.test(new_string) || old_string.includes('\ufffd'))) {
        throw new Error(`${path} is not UTF-8. Use only ASCII in both strings, and edit around its other characters.`);
      }

      // One character for each byte, so that whatever is not replaced is written back as it was.
      const bytes = content.toString('latin1');
      const [from, to] = [bytesOf(old_string), bytesOf(new_string)];
      // read_file shows no carriage returns, so they count only for a model that sends one.
      const exact = from.includes('\r');
      const text = exact ? bytes : bytes.replaceAll('\r\n', '\n');
      const starts = occurrences(text, from);
      const [first] = starts;
      if (first === undefined) {
        const advice = nearMiss(text, from) ?? 'Read the file again and copy the text, whitespace included.';
        throw new Error(`old_string is not in ${path}. ${advice}`);
      }
      const second = text.indexOf(from, first + 1);
      if (second >= 0 && !replace_all) {
        throw new Error(
          `old_string is in ${path} more than once, first at lines ${lineAt(text, first)} and ${lineAt(text, second)}. Add the lines around it, or set replace_all.`,
        );
      }
      const edited = exact ? bytes.split(from).join(to) : replaceKeepingLineEnds(bytes, starts, from, to);
      await save(target, Buffer.from(edited, 'latin1'));
      return `Edited ${target.path} at ${starts.length > 1 ? `${starts.length} places` : `line ${lineAt(text, first)}`}.`;
    },
  });
}

function bytesOf(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function occurrences(text: string, part: string): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) starts.push(at);
  return starts;
}

function lineAt(text: string, index: number): number {
  return occurrences(text.slice(0, index), '\n').length + 1;
}

/** Where the one place that starts like `from` stops matching it, which saves the model a turn of reading. */
function nearMiss(text: string, from: string): string | undefined {
  const wanted = from.replace(/^[ \t\n]+/, '');
  let [fits, fails] = [0, wanted.length + 1];
  while (fails - fits > 1) {
    const length = (fits + fails) >> 1;
    if (text.includes(wanted.slice(0, length))) fits = length;
    else fails = length;
  }
  const start = wanted.slice(0, fits);
  const at = text.indexOf(start);
  if (fits < MIN_NEAR_CHARS || text.includes(start, at + 1)) return undefined;
  // If all of it fits, the difference is in the white space before it.
  const line = lineAt(text, fits === wanted.length ? at : at + fits);
  const shown = text.split('\n', line - 1 + NEAR.lines).slice(line - 1);
  const numbered = shown.map((bytes, index) => `${line + index}\t${Buffer.from(bytes, 'latin1')}`).join('\n');
  return `The nearest text first differs at line ${line}:\n${clip(numbered, NEAR.chars)}`;
}

/** `starts` count a CRLF as one character. New lines end like the line that they are put in. */
function replaceKeepingLineEnds(bytes: string, starts: number[], from: string, to: string): string {
  // What both strings begin and end with is only context, and keeps its own line ends.
  const shortest = Math.min(from.length, to.length);
  let head = 0;
  let tail = 0;
  while (head < shortest && from[head] === to[head]) head++;
  while (head + tail < shortest && from.at(-1 - tail) === to.at(-1 - tail) && !to.endsWith('\r\n', to.length - tail)) {
    tail++;
  }
  const withLf = to.slice(head, to.length - tail);
  const withCrlf = withLf.replace(/\r?\n/g, '\r\n');

  let position = 0;
  let counted = 0;
  function advanceTo(index: number): number {
    for (; counted < index; counted++) position += bytes.startsWith('\r\n', position) ? 2 : 1;
    return position;
  }

  const lastFeed = bytes.lastIndexOf('\n');
  let feed = -1;
  let result = '';
  for (const start of starts) {
    result += bytes.slice(position, advanceTo(start + head));
    if (feed < position) feed = position > lastFeed ? lastFeed : bytes.indexOf('\n', position);
    result += bytes[feed - 1] === '\r' ? withCrlf : withLf;
    advanceTo(start + from.length - tail);
  }
  return result + bytes.slice(position);
}
