import { parseDocument, visit } from 'yaml';
import { messageOf, UserError } from './errors.ts';

/** Undecodable bytes become this character, so it gives away a file saved as UTF-16 or in a Windows code page. */
export const UNDECODABLE = '\uFFFD';

/**
 * Text that is copied from a web page has no-break spaces where YAML needs plain ones: in what leads up to a value,
 * at the start of a line or between braces.
 */
const BEFORE_VALUE = /^(?:-?[ \u00a0])*(?:\S+:\u00a0)?|[{,][ \u00a0]*[\w.-]+:\u00a0/gm;

/** Throws a `UserError` that continues the sentence "The file …". */
export function parseYaml(text: string): unknown {
  if (text.includes(UNDECODABLE)) throw new UserError('is not UTF-8 text. Save it as UTF-8.');
  if (/^```/m.test(text)) throw new UserError('holds a Markdown fence. Remove the lines that start with ```.');
  const plain = text.replace(/\r\n?/g, '\n').replace(BEFORE_VALUE, (lead) => lead.replaceAll('\u00a0', ' '));
  try {
    const document = parseDocument(plain, { merge: true, logLevel: 'error' });
    if (document.errors[0]) throw document.errors[0];
    visit(document, {
      // The user 007 is not the user 7, nor is version 3.10 version 3.1. Fields that take numbers also take their text.
      Scalar(_, node) {
        if (typeof node.value === 'number' && String(node.value) !== node.source) node.value = node.source;
      },
    });
    return document.toJS({ maxAliasCount: 100 });
  } catch (error) {
    // The lines after the first quote the file.
    const [cause = ''] = messageOf(error).split('\n');
    const fix =
      /\balias\b/i.test(cause) && !/excessive/i.test(cause)
        ? 'Put quotes around a value that starts with *'
        : 'Correct it and try again';
    throw new UserError(`is not valid YAML: ${cause.replace(/:$/, '')}. ${fix}.`);
  }
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `Thinking-Level`, `thinkingLevel` and `thinking_level` are one key. */
export function foldKey(key: string): string {
  return key.toLowerCase().replace(/[-_ ]/g, '');
}
