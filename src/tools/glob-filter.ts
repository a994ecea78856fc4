import { realpathSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import picomatch from 'picomatch';
import type { Target } from './tree.ts';

const MATCH_TIMEOUT_MS = 1000;

// One object, so that every match reuses one context.
const sandbox = { match: (): unknown => undefined };

export type GlobFilter = <T extends { path: string }>(items: T[]) => T[];

/**
 * Keeps what a pattern matches, relative to the scope or to the root. One with no slash matches a name at any depth,
 * and a leading `!` inverts it. Ripgrep's own globs are of no use here: they override `.gitignore`.
 */
export function globFilter(root: string, scope: Target, pattern: string): GlobFilter {
  const negated = pattern.startsWith('!');
  const glob = negated ? pattern.slice(1) : pattern;
  const start = [`${realpathSync.native(root)}/`, `${root}/`, './'].find((prefix) => glob.startsWith(prefix)) ?? '';
  const inner = glob.slice(start.length).replace(/\/$/, '/**');
  if (inner === '' || inner.startsWith('/') || inner.split('/').includes('..')) {
    throw new Error('The glob must be a pattern for files inside the repository, such as src/**/*.ts.');
  }
  // Parentheses are common in route folders, and picomatch would read them as a group.
  const literal = inner.replace(/(?<!\\)[()|]/g, '\\$&');
  const matches = picomatch(glob.includes('/') ? literal : `**/${literal}`, { dot: true, nonegate: true, flags: 's' });
  const skip = scope.path === '' ? 0 : scope.path.length + 1;
  const keep = ({ path }: { path: string }): boolean => (matches(path) || matches(path.slice(skip))) !== negated;

  return (items) => {
    // A pattern can backtrack for hours, and only a script's timeout interrupts a regular expression.
    sandbox.match = () => items.filter(keep);
    try {
      return runInNewContext('match()', sandbox, { timeout: MATCH_TIMEOUT_MS });
    } catch {
      throw new Error('The glob is too slow to match. Use fewer wildcards.');
    }
  };
}
