import type { Tool } from '../agent/tool.ts';
import type { Settings } from '../config/settings.ts';
import type { Repository } from '../forge/types.ts';
import { SKILL_TOOL } from '../subagents/grants.ts';
import type { Reach } from '../subagents/types.ts';
import { fileTools } from '../tools/files.ts';
import type { Mcp } from '../tools/mcp/mcp.ts';
import { onTree } from '../tools/on-tree.ts';
import { writeTodos } from '../tools/write-todos.ts';
import type { LocalGit } from '../workspace/git.ts';
import type { Sandbox } from '../workspace/sandbox/types.ts';
import type { SecretFiles } from '../workspace/secret-files.ts';

export type Access = 'read-only' | 'read-write';

/** What a process has, from which each run's tools are made. */
export interface Equipment {
  git: LocalGit;
  /** Without one there is no `bash`. */
  sandbox?: Sandbox;
  web: Tool[];
  mcp: Mcp;
}

export interface ToolboxOptions {
  settings: Settings;
  access: Access;
  /** The work tree, which may still be on its way when the model is first called. */
  root: Promise<string>;
  /** Undefined for the user's own checkout. */
  repository?: Repository;
  /** In that checkout, the files that are kept from every tool. */
  secrets?: SecretFiles;
  platform?: { read: Tool[]; write: Tool[] };
  /** Awaited after files may have changed, while nothing else can change them. */
  onWritten?(): Promise<void>;
  signal: AbortSignal;
}

/** A run's tools, less `skill` and delegation. */
export interface Toolbox {
  tools: Tool[];
  /** What `loadProject` needs to know of them. */
  offer: { tools: string[]; reach: Reach; repository?: string };
  close(): Promise<void>;
}

export async function openToolbox({ git, sandbox, web, mcp }: Equipment, options: ToolboxOptions): Promise<Toolbox> {
  const { settings, repository, secrets, platform, signal } = options;
  const mayWrite = options.access === 'read-write';
  const servers = await mcp.open({ servers: settings.mcp_servers, repository, signal });
  const remote = servers.tools.filter(({ readOnly }) => readOnly || mayWrite);

  const shells: ReturnType<Sandbox['open']>[] = [];
  const filesAt = (root: string): ReturnType<typeof fileTools> => {
    const shell = mayWrite ? sandbox?.open(root, secrets) : undefined;
    if (shell) shells.push(shell);
    return fileTools(root, git, shell, secrets);
  };
  const { read, write } = onTree(options.root, filesAt, options.onWritten);

  const tools = [
    ...read,
    ...(mayWrite ? write : []),
    writeTodos,
    ...(platform?.read ?? []),
    ...((mayWrite && platform?.write) || []),
    ...web,
    ...remote,
  ];
  return {
    tools,
    offer: {
      tools: [...tools.map(({ name }) => name), SKILL_TOOL],
      // An external agent works outside the sandbox, where nothing can hold it to reading.
      reach: { tools: remote, agents: mayWrite ? servers.agents : [], absent: servers.absent },
      repository: repository?.path,
    },
    close: async () => void (await Promise.all([servers.close(), ...shells.map((shell) => shell.close())])),
  };
}
