import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Tool } from '../agent/tool.ts';
import { UserError } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { ThinkingLevel } from '../config/thinking.ts';
import { usableProviders } from '../models/names.ts';
import { assertRunnable } from '../runs/main-agent.ts';
import { type Project, type ProjectFiles, resolveProject } from '../runs/project.ts';
import { type Access, type Equipment, openToolbox } from '../runs/toolbox.ts';
import { catalogOf, type RunChoice } from '../subagents/main-model.ts';
import { localGit } from '../workspace/git.ts';
import { secretFiles } from '../workspace/secret-files.ts';
import type { Environment, GlobalOptions } from './environment.ts';
import { openEquipment } from './equipment.ts';

export interface LocalOptions extends GlobalOptions {
  repo?: string;
  model?: string;
  thinking?: ThinkingLevel;
  max?: boolean;
  json?: boolean;
}

export interface Local extends Equipment {
  project: Project;
  tools: Tool[];
  noSandbox?: string;
}

/** The user's own work tree, uncommitted changes included, with the tools that an agent would have on it. */
export async function withLocal<Result>(
  environment: Environment,
  options: {
    root: string;
    source: Promise<ProjectFiles>;
    choice: RunChoice;
    access: Access;
    log: Log;
    signal: AbortSignal;
  },
  work: (local: Local) => Promise<Result>,
): Promise<Result> {
  const { settings, variables } = environment;
  const { root, choice, access, log, signal } = options;
  const [source, parts] = await Promise.all([options.source, openEquipment(environment, log)]);
  const equipment = { ...parts, git: localGit(variables) };
  const secrets = secretFiles({ git: equipment.git, env: variables, dir: root }, environment.envFile);
  const toolbox = await openToolbox(equipment, { settings, access, root: Promise.resolve(root), secrets, signal });
  try {
    const project = resolveProject(source, { settings, choice, ...toolbox.offer });
    return await work({ ...equipment, project, tools: toolbox.tools });
  } finally {
    await toolbox.close();
    await equipment.mcp.close();
  }
}

/** Someone with no key at all may have put it in a `.env` that this installation does not read. */
export function assertRunnableHere(project: Project, { settings, envFile }: Environment): void {
  const { unusable } = project.main;
  if (unusable && usableProviders(catalogOf(settings)).length === 0)
    throw new UserError(`${unusable} Variables go in ${envFile} or the environment.`);
  assertRunnable(project);
}

export function choiceOf({ model, thinking, max }: LocalOptions): RunChoice {
  return { model, thinkingLevel: thinking, max };
}

/** A named folder is taken as it is. Otherwise, as with git, any folder of a checkout stands for the whole of it. */
export function findRoot(named: string | undefined): string {
  if (named !== undefined) {
    if (!statSync(named, { throwIfNoEntry: false })?.isDirectory())
      throw new UserError(`--repo ${named} is not a folder.`);
    return realpathSync(named);
  }
  const start = process.cwd();
  for (let dir = start; dir !== dirname(dir); dir = dirname(dir)) {
    if (existsSync(join(dir, '.git')) || existsSync(join(dir, '.agents', 'subagents'))) return dir;
  }
  return start;
}
