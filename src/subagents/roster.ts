import { plural } from '../base/text.ts';
import { foldName } from '../config/fields.ts';
import { matchesRepository } from '../config/patterns.ts';
import { type Problem, REPOSITORY_CONFIG_FILE } from '../config/repository.ts';
import { BUILT_IN, EXPLORE, GENERAL_PURPOSE } from './built-in.ts';
import { chooseModel, entryPath } from './choice.ts';
import { defineAgent } from './defined.ts';
import type { Definition, SubagentKind } from './definition.ts';
import { MAX_SUBAGENTS, TOO_MANY, UNREAD } from './files.ts';
import { narrow, READ_ONLY_TOOLS, toolsHint } from './grants.ts';
import { chainOf } from './main-model.ts';
import type { Reach, Roster, RosterInput, Skipped } from './types.ts';

export const NO_REACH: Reach = { tools: [], agents: [], absent: [] };

type Candidate = Definition & { kind: SubagentKind; file: string | null };

/** Decides which subagents a run has, and the model and tools of each. A name goes to the first that asks for it. */
export function buildRoster(input: RosterInput): Roster {
  const verifier = chainOf(chooseModel({ name: '', kind: 'detector', declared: {} }, input), input.main.fallbacks);
  const roster: Roster = { agents: [], external: [], verifier, skipped: [], problems: [], warnings: [] };
  for (const definition of BUILT_IN) enrol(roster, { ...definition, file: null }, input);
  enrolOperators(roster, input);
  for (const parsed of input.files) {
    const reason =
      parsed.outcome === 'skipped'
        ? parsed.reason
        : (whyTaken(roster, parsed.definition.name) ??
          whyFull(roster) ??
          enrol(roster, { ...parsed.definition, kind: 'repository', file: parsed.file }, input));
    if (reason) roster.skipped.push({ file: parsed.file, reason });
  }
  roster.problems.push(...strayEntries(roster, input));
  return { ...roster, skipped: foldOverflow(roster.skipped) };
}

function enrolOperators(roster: Roster, input: RosterInput): void {
  const { settings, repository, reach } = input;
  function isFree(group: string, name: string): boolean {
    const reason = whyTaken(roster, name);
    if (reason) roster.problems.push({ where: `the operator's settings: ${group}.${name}`, reason });
    return !reason;
  }
  for (const [name, agent] of settings.agents) {
    const serves = repository === undefined || matchesRepository(repository, agent.repositories);
    const defined = serves && isFree('agents', name) && defineAgent(name, agent, input, roster.problems);
    if (defined) roster.agents.push(defined);
  }
  for (const agent of reach.agents) if (isFree('mcp_servers', agent.name)) roster.external.push(agent);
}

function whyTaken({ agents, external }: Roster, name: string): string | undefined {
  const isSame = (agent: { name: string }): boolean => foldName(agent.name) === foldName(name);
  const holder = agents.find(isSame);
  if (holder?.file) return `the name "${name}" is already taken by ${holder.file}. Rename one of them`;
  if (holder?.kind === 'defined' || external.some(isSame))
    return `the name "${name}" is taken by an agent of the operator's. Choose another`;
  return holder && `the name "${name}" is reserved for a built-in subagent. Choose another`;
}

function whyFull({ agents }: Roster): string | undefined {
  return agents.filter(({ file }) => file).length >= MAX_SUBAGENTS ? TOO_MANY : undefined;
}

/** Every run logs each skip, so all the files that are past one limit count as one. */
function foldOverflow(skipped: Skipped[]): Skipped[] {
  const limits = [TOO_MANY, UNREAD];
  const folded = limits.flatMap((reason): Skipped | [] => {
    const [file, ...others] = skipped.filter((skip) => skip.reason === reason).map(({ file }) => file);
    if (!file) return [];
    if (others.length === 0) return { file, reason };
    return { file, others, reason: `${reason}. The same goes for ${plural(others.length, 'later file')}` };
  });
  return [...skipped.filter(({ reason }) => !limits.includes(reason)), ...folded];
}

/** Adds the subagent, or says why it cannot be. */
function enrol(roster: Roster, candidate: Candidate, input: RosterInput): string | undefined {
  const { name, description, instructions, kind, file } = candidate;
  const { config } = input;
  const declared = { model: candidate.model, thinking_level: candidate.thinkingLevel };
  const { passedOver, ...choice } = chooseModel({ name, kind, declared }, input);
  const configured = ['repository', 'operator'];
  const notes = [...candidate.warnings];

  for (const { source, reason } of passedOver) {
    if (source !== 'file') roster.problems.push({ where: entryPath(source, name, config), reason });
    else if (!file) notes.push(`Its own model, ${candidate.model}, is not available here.`);
    else if (passedOver.some((step) => configured.includes(step.source))) notes.push(`Its file ${reason}.`);
    else return `it ${reason}`;
  }
  if (file) roster.warnings.push(...candidate.warnings.map((reason) => ({ where: file, reason })));
  if (name === GENERAL_PURPOSE && input.settings.agent.delegation_work_ratio_threshold === 1) {
    notes.push('It is not offered to the main agent, because delegation_work_ratio_threshold is 1.');
  }
  const isNarrowed = config.subagents.get(foldName(name))?.tools !== undefined;
  if (candidate.declaredTools !== undefined && !isNarrowed) notes.push(toolsHint(name, candidate.declaredTools));
  if (kind === 'detector' && isNarrowed) {
    const reason = 'the detectors share one read-only tool list, which cannot be changed';
    roster.problems.push({ where: `${REPOSITORY_CONFIG_FILE}: subagents.${name}.tools`, reason });
  }

  const [, ...fallbacks] = chainOf(choice, input.main.fallbacks);
  const tools =
    kind === 'detector'
      ? READ_ONLY_TOOLS
      : narrow(name, name === EXPLORE ? READ_ONLY_TOOLS : input.tools, config, roster.problems);
  roster.agents.push({ name, description, instructions, kind, file, ...choice, fallbacks, tools, notes });
  return undefined;
}

/** A misspelt name would otherwise change nothing, silently. */
function strayEntries({ agents }: Roster, { config }: RosterInput): Problem[] {
  const names = new Set(agents.map(({ name }) => foldName(name)));
  const groups = {
    'models.subagents': [...config.models.subagents.keys()],
    subagents: [...config.subagents.keys()],
    'review.extra_detectors': config.review.extra_detectors.map(({ name }) => foldName(name)),
  };
  return Object.entries(groups).flatMap(([group, entries]) =>
    entries
      .filter((name) => !names.has(name))
      .map((name) => ({
        where: `${REPOSITORY_CONFIG_FILE}: ${group}.${name}`,
        reason: 'no subagent has this name: use the "name" from its file',
      })),
  );
}
