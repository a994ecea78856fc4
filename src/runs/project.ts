import type { Log } from '../base/log.ts';
import { tagged } from '../base/text.ts';
import { UNDECODABLE } from '../base/yaml.ts';
import {
  type ConfigReading,
  MAX_REPOSITORY_CONFIG_BYTES,
  mayRestrict,
  type Problem,
  REPOSITORY_CONFIG_FILE,
  readRepositoryConfig,
  unreadableConfig,
} from '../config/repository.ts';
import type { Settings } from '../config/settings.ts';
import { buildCatalog, type CatalogInput, type Skill } from '../skills/catalog.ts';
import { readSkillFiles, SKILL_DIRS } from '../skills/files.ts';
import { REVIEW_SKILL } from '../subagents/choice.ts';
import { readSubagentFiles, type SubagentFile } from '../subagents/files.ts';
import { chooseMainModel, type MainModel, type RunChoice } from '../subagents/main-model.ts';
import { buildRoster, NO_REACH } from '../subagents/roster.ts';
import type { Reach, Roster, RosterInput } from '../subagents/types.ts';
import { folderFiles } from '../workspace/folder.ts';
import type { FileSource } from '../workspace/types.ts';
import { COMMANDS } from './commands.ts';

const MAX_CONTEXT_BYTES = 256 * 1024;

/** A repository's own files, and the operator's skills. */
export interface ProjectFiles extends ConfigReading {
  /** Where all this was read from. */
  files: FileSource;
  /** `AGENTS.md` as it goes into every agent's prompt; empty when there is none. */
  context: string;
  subagentFiles: SubagentFile[];
  skillFiles: CatalogInput['files'];
}

/** Everything that those files and the settings decide about a run. */
export interface Project extends Roster, Omit<ProjectFiles, 'subagentFiles' | 'skillFiles'> {
  main: MainModel;
  skills: Skill[];
  /** MCP servers that are meant for this repository and give it nothing. */
  absent: Reach['absent'];
}

export interface ProjectOptions extends Pick<RosterInput, 'settings' | 'tools' | 'repository'> {
  choice: RunChoice;
  reach?: Reach;
}

export async function readConfig(files: FileSource): Promise<ConfigReading> {
  const [file, misnamed] = await files.read([REPOSITORY_CONFIG_FILE, '.daiv.yaml'], MAX_REPOSITORY_CONFIG_BYTES);
  if (file?.outcome === 'missing' && misnamed?.outcome === 'text')
    return unreadableConfig('is misnamed .daiv.yaml. Rename it.', mayRestrict(misnamed.text));
  if (file?.outcome === 'too-large') return unreadableConfig('is over the limit of 256 KB. Shorten it.', true);
  if (file?.outcome === 'not-a-file') return unreadableConfig('is not a regular file. Replace it with one.', true);
  return readRepositoryConfig(file?.outcome === 'text' ? file.text : '');
}

export async function readProject(files: FileSource, settings: Settings): Promise<ProjectFiles> {
  const reading = readConfig(files);
  const skillsDir = settings.agent.custom_skills_path;
  const [config, context, subagentFiles, repository, operator] = await Promise.all([
    reading,
    reading.then(({ config }) => readContext(files, config.context_file_name)),
    readSubagentFiles(files),
    readSkillFiles(files, SKILL_DIRS),
    skillsDir ? readSkillFiles(folderFiles(skillsDir), ['']) : [],
  ]);
  const problems = [...config.problems, ...context.problems];
  return { ...config, files, context: context.text, problems, subagentFiles, skillFiles: { repository, operator } };
}

/** The part of a project that says which commands there are. */
export function resolveSkills(
  { config, skillFiles }: ProjectFiles,
  { settings, choice }: Pick<ProjectOptions, 'settings' | 'choice'>,
): { main: MainModel; catalog: ReturnType<typeof buildCatalog> } {
  const main = chooseMainModel(settings, config.models.agent, choice);
  return {
    main,
    catalog: buildCatalog({ settings, config, main, files: skillFiles, reserved: Object.keys(COMMANDS) }),
  };
}

export function resolveProject(source: ProjectFiles, options: ProjectOptions): Project {
  const { subagentFiles, skillFiles: _, ...read } = source;
  const { settings, reach = NO_REACH } = options;
  const { config } = read;
  const { main, catalog } = resolveSkills(source, options);
  const reviewMetadata = catalog.skills.find(({ name }) => name === REVIEW_SKILL)?.metadata;
  const roster = buildRoster({ ...options, config, main, reach, reviewMetadata, files: subagentFiles });
  const problems = [read, settings, main, roster, catalog].flatMap(({ problems }) => problems);
  return {
    ...{ ...read, ...roster, main, skills: catalog.skills, absent: reach.absent },
    skipped: [...roster.skipped, ...catalog.skipped],
    // Six detectors and their skill can stumble over the same entry.
    problems: [...new Map(problems.map((problem) => [problem.where + problem.reason, problem])).values()],
  };
}

export async function loadProject(files: FileSource, options: ProjectOptions): Promise<Project> {
  return resolveProject(await readProject(files, options.settings), options);
}

async function readContext(source: FileSource, name: string): Promise<{ text: string; problems: Problem[] }> {
  const [file] = await source.read([name], MAX_CONTEXT_BYTES);
  const dropped = (reason: string): { text: string; problems: Problem[] } => ({
    text: '',
    problems: [{ where: name, reason }],
  });
  if (file?.outcome === 'too-large')
    return dropped('it is over the limit of 256 KB, so no agent is given it. Shorten it');
  if (file?.outcome === 'not-a-file')
    return dropped('it is not a regular file in the repository, so no agent is given it');
  if (file?.outcome !== 'text') {
    return name === 'AGENTS.md'
      ? { text: '', problems: [] }
      : dropped('there is no such file. Correct context_file_name');
  }
  if (file.text.startsWith(UNDECODABLE))
    return dropped('it is not UTF-8 text, so no agent is given it. Save it as UTF-8');
  const text = file.text.replaceAll('\r\n', '\n').trim();
  return { text: text && tagged('repository_instructions', { file: name }, text), problems: [] };
}

export function logProblems({ skipped, warnings, problems }: Roster, log: Log): void {
  for (const { file, reason } of skipped) log.warn(`Skipped ${file}: ${reason}.`);
  for (const { where, reason } of warnings) log.warn(`${where}: ${reason}`);
  for (const { where, reason } of problems) log.error(`${where}: ${reason}`);
}
