import type { FileRead, FileSource } from '../workspace/types.ts';
import { type Parsed, parseDefinition } from './definition.ts';

export const SUBAGENTS_DIR = '.agents/subagents';
export const MAX_SUBAGENTS = 100;

const MAX_FILE_BYTES = 512 * 1024;

/** Of all subagents, and of all skills. Every run holds them in memory. */
export const MAX_TOTAL_CHARS = 4 * 1024 * 1024;

/** Room for notes and broken files beside the subagents, while a folder of thousands stays cheap. */
const MAX_FILES_READ = 2 * MAX_SUBAGENTS;

export const TOO_MANY = `a repository can have ${MAX_SUBAGENTS} subagents. Remove some`;
export const UNREAD = `only the first ${MAX_FILES_READ} files in the folder are read, up to 4 MB. Remove some`;

export type SubagentFile = Parsed & { file: string };

/** Every Markdown file directly in the subagents folder, in sorted order. */
export async function readSubagentFiles(source: FileSource): Promise<SubagentFile[]> {
  const entries = (await source.list(SUBAGENTS_DIR))
    .filter(({ name, kind }) => /\.md$/i.test(name) && kind !== 'directory')
    .map(({ name, kind }) => ({ file: `${SUBAGENTS_DIR}/${name}`, kind }));
  const paths = entries
    .filter(({ kind }) => kind === 'file')
    .map(({ file }) => file)
    .slice(0, MAX_FILES_READ);
  const reads = await source.read(paths, MAX_FILE_BYTES, MAX_TOTAL_CHARS);
  const byPath = new Map(paths.map((path, index) => [path, reads[index]]));
  return entries.map(({ file, kind }) => ({
    file,
    ...parse(kind === 'file' ? byPath.get(file) : { outcome: 'not-a-file' }),
  }));
}

function parse(read: FileRead | undefined): Parsed {
  return read ? parseFile(read, parseDefinition) : { outcome: 'skipped', reason: UNREAD };
}

/** Parses a subagent's or a skill's file, or says why it has no text. */
export function parseFile<Result>(
  read: FileRead,
  parseText: (text: string) => Result,
): Result | { outcome: 'skipped'; reason: string } {
  if (read.outcome === 'text') return parseText(read.text);
  if (read.outcome === 'too-large') {
    return {
      outcome: 'skipped',
      reason: `it is ${Math.ceil(read.bytes / 1024)} KB, over the limit of 512 KB. Shorten it`,
    };
  }
  return { outcome: 'skipped', reason: 'it is not a regular file. Put the file itself here, not a link to it' };
}
