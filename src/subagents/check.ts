import { basename } from 'node:path';
import type { Tool } from '../agent/tool.ts';
import { isMapping } from '../base/yaml.ts';
import { folderFiles } from '../workspace/folder.ts';
import { readSubagentFiles, SUBAGENTS_DIR } from './files.ts';
import { buildRoster, NO_REACH } from './roster.ts';
import type { RosterInput } from './types.ts';

type Rules = Pick<RosterInput, 'settings' | 'config' | 'main'>;

/** An agent that writes a subagent file is told at once whether it would load. */
export function checkingSubagentFiles(tools: Tool[], root: Promise<string>, rules: Rules): Tool[] {
  return tools.map((tool) => {
    if (tool.name !== 'write_file' && tool.name !== 'edit_file') return tool;
    return {
      ...tool,
      async run(input, context) {
        const output = await tool.run(input, context);
        const path = isMapping(input) ? String(input.path) : '';
        const file = `${SUBAGENTS_DIR}/${basename(path)}`;
        return `/${path}`.endsWith(`/${file}`) ? `${output}\n${await verdictOn(file, await root, rules)}` : output;
      },
    };
  });
}

async function verdictOn(file: string, root: string, rules: Rules): Promise<string> {
  const files = await readSubagentFiles(folderFiles(root));
  const { agents, skipped } = buildRoster({ ...rules, files, tools: [], reach: NO_REACH });
  const agent = agents.find((agent) => agent.file === file);
  if (agent) return [`It loads as the subagent ${agent.name}.`, ...agent.notes].join(' ');
  const skip = skipped.find((skip) => skip.file === file || skip.others?.includes(file));
  return `It would be skipped: ${skip?.reason ?? 'only .md files are read'}.`;
}
