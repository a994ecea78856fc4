import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.ts';
import { plural } from '../base/text.ts';
import { byCodeUnit } from '../workspace/order.ts';
import { type GlobFilter, globFilter } from './glob-filter.ts';
import type { Search } from './search.ts';
import { firstLines, showPath, statOf, targetOf } from './tree.ts';

const MAX_MATCHES = 200;
/** Past this many, matches are not counted. */
const MAX_COUNTED = 5000;

const FLAGS = [
  ...'--line-number --with-filename --no-heading --crlf --engine=auto --max-columns=300 --max-columns-preview'.split(
    ' ',
  ),
  `--max-count=${MAX_COUNTED + 1}`,
];
const BINARY_NOTE = /^(.*): (?:binary file matches|WARNING: stopped searching binary file) .*offset \d+\)\r?$/s;

interface Match {
  path: string;
  /** Zero for a binary file. */
  line: number;
  text: string;
}

export function grepTool(root: string, search: Search): Tool {
  return defineTool({
    name: 'grep',
    description:
      'Search file contents with a ripgrep regex; (?i) ignores case. path: a file or folder. glob: a filter such as *.ts. Skips files as glob does.',
    input: z.object({ pattern: z.string(), path: z.string().optional(), glob: z.string().optional() }),
    async run({ pattern, path, glob }, { signal }) {
      if (pattern.includes('\0')) throw new Error('The pattern holds a NUL character. Only text is searched.');
      const scope = targetOf(root, path);
      await statOf(scope);
      const filter = glob ? globFilter(root, scope, glob) : undefined;
      const args = [...FLAGS, ...nameFilter(glob), `--regexp=${pattern}`];
      const find = (order: string): Promise<Match[]> =>
        collect(search({ args: [...args, order], terminator: '\n', scope, signal }), filter);

      // Unsorted, ripgrep uses every core. But a search that is stopped early has to stop at the same place each time.
      const matches = await find('--sort=none');
      return render(matches.length > MAX_COUNTED ? await find('--sort=path') : matches);
    },
  });
}

/** Spares ripgrep the files that a glob's plain last part rules out. A file type still respects `.gitignore`. */
function nameFilter(glob = ''): string[] {
  const name = glob.slice(glob.lastIndexOf('/') + 1);
  const plain = !glob.startsWith('!') && /^[\w.*-]+(\{\w+(,\w+)+\})?$/.test(name);
  return plain ? [`--type-add=wanted:${name}`, '--type=wanted'] : [];
}

async function collect(output: AsyncIterable<string[]>, filter: GlobFilter = (all) => all): Promise<Match[]> {
  const matches = new Map<string, Match>();
  let unfinished = '';
  for await (const lines of output) {
    const batch: Match[] = [];
    for (const line of lines) {
      const match = parseMatch(unfinished + line);
      if (match) batch.push(match);
      // Anything else is the start of a file name that has a line break in it.
      unfinished = match ? '' : `${unfinished}${line}\n`;
    }
    for (const match of filter(batch)) {
      matches.set(`${match.line}:${match.path}`, match);
      if (matches.size > MAX_COUNTED) return [...matches.values()];
    }
  }
  return [...matches.values()];
}

function parseMatch(record: string): Match | undefined {
  const [, path, line, text = ''] = /^\.\/([^\0]*)\0(\d+):(.*?)\r?$/s.exec(record) ?? [];
  if (path) return { path, line: Number(line), text };
  const [, binary] = BINARY_NOTE.exec(record) ?? [];
  return binary ? { path: binary.slice(2), line: 0, text: '' } : undefined;
}

function render(matches: Match[]): string {
  matches.sort((a, b) => byCodeUnit(a.path, b.path) || a.line - b.line);
  const rows = matches.slice(0, MAX_MATCHES).map(({ path, line, text }, index) => {
    const heading = path === matches[index - 1]?.path ? '' : `${index > 0 ? '\n' : ''}${showPath(path)}\n`;
    return heading + (line > 0 ? `${line}:${text}` : '[A binary file matches.]');
  });
  const shown = firstLines(rows, MAX_MATCHES);
  if (shown.length < matches.length) {
    const files = new Set(matches.map(({ path }) => path)).size;
    const total =
      matches.length > MAX_COUNTED
        ? `over ${MAX_COUNTED} matches`
        : `${matches.length} matches in ${plural(files, 'file')}`;
    shown.push(`[Cut: ${shown.length} of ${total}. Narrow the pattern, the path or the glob.]`);
  }
  return shown.join('\n') || 'No matches.';
}
