import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.ts';
import { globFilter } from './glob-filter.ts';
import type { Search } from './search.ts';
import { firstLines, showPath, statOf, targetOf } from './tree.ts';

const MAX_FILES = 300;

export function globTool(root: string, search: Search): Tool {
  return defineTool({
    name: 'glob',
    description:
      'Find files by a pattern such as src/**/*.{ts,js}; one with no slash matches at any depth. Skips git-ignored files unless path names their folder.',
    input: z.object({ pattern: z.string(), path: z.string().optional() }),
    async run({ pattern, path }, { signal }) {
      const scope = targetOf(root, path);
      if ((await statOf(scope)).isFile()) throw new Error(`${path} is a file. Give a folder as path.`);
      const filter = globFilter(root, scope, pattern);
      const found = new Set<string>();
      for await (const records of search({ args: ['--files'], terminator: '\0', scope, signal })) {
        for (const file of filter(records.map((record) => ({ path: record.slice(2) })))) found.add(file.path);
      }
      const shown = firstLines([...found].sort().map(showPath), MAX_FILES);
      if (shown.length < found.size) {
        shown.push(`[Cut: ${shown.length} of ${found.size} files. Narrow the pattern or the path.]`);
      }
      return shown.join('\n') || 'No files match.';
    },
  });
}
