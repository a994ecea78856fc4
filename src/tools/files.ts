import { ZodObject } from 'zod';
import type { Tool } from '../agent/tool.ts';
import type { LocalGit } from '../workspace/git.ts';
import type { Shell } from '../workspace/sandbox/types.ts';
import type { SecretFiles } from '../workspace/secret-files.ts';
import { bashTool } from './bash.ts';
import { editFileTool } from './edit-file.ts';
import { globTool } from './glob.ts';
import { grepTool } from './grep.ts';
import { lsTool } from './ls.ts';
import { readFileTool } from './read-file.ts';
import { createSearch } from './search.ts';
import { targetOf } from './tree.ts';
import { writeFileTool } from './write-file.ts';

type Access = 'shared' | 'alone';

/** Tasks take effect in the order in which they were given. Shared ones run side by side. */
type Queue = <T>(access: Access, task: () => Promise<T>) => Promise<T>;

/**
 * The file tools of one run, shared by all its agents. Calls take effect in the order in which they were made: reads
 * run side by side, and a write runs alone. A command can take minutes, so it holds up only the rest of its own turn.
 */
export function fileTools(
  root: string,
  git: LocalGit,
  shell?: Shell,
  secrets?: SecretFiles,
): { read: Tool[]; write: Tool[] } {
  const search = createSearch(root, git, shell, secrets);
  const [files, turn] = [createQueue(), queuePerTurn()];
  const onFiles = (tool: Tool, access: Access): Tool =>
    queued(queued(strict(secrets ? sparing(tool, root, secrets) : tool), files, access), turn, 'shared');

  const read = [lsTool(root), readFileTool(root), globTool(root, search), grepTool(root, search)];
  const write = [writeFileTool(root), editFileTool(root)];
  const bash = shell ? [queued(strict(bashTool(shell)), turn, 'alone')] : [];
  return {
    read: read.map((tool) => onFiles(tool, 'shared')),
    write: [...write.map((tool) => onFiles(tool, 'alone')), ...bash],
  };
}

/** Models know these tools from other agents, with other arguments. To ignore a `cwd` or an `-i` would mislead them. */
function strict(tool: Tool): Tool {
  return tool.input instanceof ZodObject ? { ...tool, input: tool.input.strict() } : tool;
}

function sparing(tool: Tool, root: string, secrets: SecretFiles): Tool {
  return {
    ...tool,
    async run(input, context) {
      const { path } = input as { path?: string };
      if (path && (await secrets()).includes(targetOf(root, path).real))
        throw new Error(
          `${path} holds the user's secrets, so no tool can read or change it. Say what it needs instead.`,
        );
      return tool.run(input, context);
    },
  };
}

function queued(tool: Tool, queue: Queue, access: Access): Tool {
  return {
    ...tool,
    run: (input, context) =>
      queue(access, () => {
        context.signal.throwIfAborted();
        return tool.run(input, context);
      }),
  };
}

function createQueue(): Queue {
  let lastAlone: Promise<unknown> = Promise.resolve();
  let last: Promise<unknown> = lastAlone;
  return (access, task) => {
    const result = (access === 'shared' ? lastAlone : last).then(task);
    last = Promise.allSettled([last, result]).then(() => {});
    if (access === 'alone') lastAlone = last;
    return result;
  };
}

/** The loop starts all the calls of a turn without yielding, which is what tells them from another agent's. */
function queuePerTurn(): Queue {
  let current: Queue | undefined;
  return (access, task) => {
    if (!current) {
      current = createQueue();
      queueMicrotask(() => {
        current = undefined;
      });
    }
    return current(access, task);
  };
}
