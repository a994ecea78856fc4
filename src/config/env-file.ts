import { parse } from 'dotenv';
import { UserError } from '../base/errors.ts';
import { UNDECODABLE } from '../base/yaml.ts';
import type { Variables } from './variables.ts';

const SPACE = String.raw`[^\S\n]`;
const QUOTES = '"\'`“”„‘’';
const START = String.raw`(?:export${SPACE}+)?([\w.-]+)(?:${SPACE}*=|:${SPACE})${SPACE}*`;
const QUOTED = [...'"\'`'].map((mark) => String.raw`${mark}(?:(?:\\${mark}|[^${mark}])*|[^#\n]*)${mark}`).join('|');
const BARE = String.raw`(?:[^\s#${QUOTES}][^#\n]*)?(?=$|(?<=${SPACE})#)`;

/** A blank line, a comment, or an assignment, which in quotes may span lines. */
const SOUND = new RegExp(`^${SPACE}*(?:${START}(?:${QUOTED}|${BARE}))?${SPACE}*(?:#.*)?$`, 'gm');

/**
 * dotenv passes over a line that it cannot read, keeps a stray quote, and ends a value at a `#` where a shell and
 * Compose go on. Each would leave a secret silently wrong. No message quotes the file.
 */
export function readEnvFile(path: string, text: string): Variables {
  if (text.startsWith(UNDECODABLE)) throw new UserError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  const rest = text.replace(/\r\n?/g, '\n').replace(SOUND, (lines) => lines.replace(/[^\n]/g, ''));
  const lines = rest.split('\n');
  const fault = lines.find(Boolean);
  if (fault) throw new UserError(`${path}, line ${lines.indexOf(fault) + 1}: ${explain(fault)}`);
  return parse(text);
}

function explain(line: string): string {
  const [, name, quote] = new RegExp(`^\\s*${START}([${QUOTES}])?`).exec(line) ?? [];
  if (!name) return 'this is not NAME=value. If it continues the line above, join them or put the value in quotes.';
  if (quote) return `the quotes around ${name} do not pair up. Use a straight " at each end.`;
  return `${name} holds a #. Put the value in quotes, or a space before a comment.`;
}
