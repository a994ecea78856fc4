import type { Log } from '../base/log.ts';
import { logProblems, type Project, readProject } from '../runs/project.ts';
import { FORM_ONLY, rosterText } from '../runs/roster-view.ts';
import { folderFiles } from '../workspace/folder.ts';
import { type Environment, logFor } from './environment.ts';
import { choiceOf, findRoot, type LocalOptions, withLocal } from './local.ts';
import { loadLocalEnvironment } from './local-environment.ts';
import { configureNetwork } from './network.ts';
import { printJson, printResult } from './terminal.ts';

export async function agents(options: LocalOptions & { check?: boolean }): Promise<number> {
  const environment = await loadLocalEnvironment(options);
  const log = logFor(environment, 'warn');
  const project = await localProject(environment, options, log);
  // Where both streams go to one terminal, the list already says it all.
  if (!process.stdout.isTTY || options.json) logProblems(project, log);
  if (options.json && project.main.unusable) log.warn(`${project.main.unusable} ${FORM_ONLY}`);
  if (options.json) printJson(toJson(project));
  else printResult(rosterText(project));
  return project.unreadable || (options.check && (project.skipped.length > 0 || project.locked)) ? 1 : 0;
}

export async function localProject(environment: Environment, options: LocalOptions, log: Log): Promise<Project> {
  const root = findRoot(options.repo);
  await configureNetwork(environment.variables);
  const source = readProject(folderFiles(root), environment.settings);
  const { signal } = new AbortController();
  return withLocal(
    environment,
    { root, source, choice: choiceOf(options), access: 'read-write', log, signal },
    async ({ project }) => project,
  );
}

function toJson({ agents, external, absent, skipped, problems }: Project): object {
  const noModel = { model: null, modelSource: null, thinkingLevel: null, thinkingSource: null, fallbacks: [] };
  return {
    agents: [
      ...agents.map(({ instructions: _instructions, pinned: _pinned, ...agent }) => agent),
      ...external.map((agent) => ({ ...agent, kind: 'external', file: null, ...noModel, tools: [], notes: [] })),
    ],
    skipped,
    dropped: problems,
    absent,
  };
}
