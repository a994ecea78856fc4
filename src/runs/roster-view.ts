import { bullets, code, literal, table } from '../base/markdown.ts';
import { abridge, plural, sentence } from '../base/text.ts';
import type { Answer } from '../forge/types.ts';
import { SUBAGENTS_DIR } from '../subagents/files.ts';
import type { Source } from '../subagents/precedence.ts';
import type { Roster, Subagent } from '../subagents/types.ts';
import { unquoted } from '../tools/mcp/link.ts';
import type { ExternalAgent } from '../tools/mcp/mcp.ts';
import type { Project } from './project.ts';

const SOURCES: Record<Source, string> = {
  repository: '.daiv.yml',
  operator: 'operator',
  file: 'its file',
  skill: 'code-review skill',
  main: 'main agent',
};

/** What fits in a comment without scrolling. The rest is folded. */
const SHOWN = { agents: 12, problems: 5, descriptionChars: 140 };

export const FORM_ONLY = 'Until then, only the form of model names can be checked.';

/** What a request would change, once it is merged. */
export interface Preview extends Pick<Roster, 'agents' | 'skipped' | 'problems'> {
  removed: string[];
}

type View = Required<Pick<Answer, 'text' | 'folds'>>;

/** `/agents`, as a comment. */
export function rosterComment(project: Project, preview?: Preview): View {
  const blocks: string[] = [];
  const folds: View['folds'] = [];
  const add = (text: string): void => void blocks.push(text);
  function addSome<Item>(items: Item[], shown: number, more: string, render: (items: Item[]) => string): void {
    if (items.length > 0) add(render(items.slice(0, shown)));
    if (items.length > shown)
      folds.push({ summary: plural(items.length - shown, more), text: render(items.slice(shown)) });
  }
  const ofKind = (kind: Subagent['kind']): Subagent[] => project.agents.filter((agent) => agent.kind === kind);
  const own = ofKind('repository');

  add('### Subagents');
  if (project.main.unusable) add(`**No agent can run yet.** ${literal(project.main.unusable)} ${FORM_ONLY}`);
  addSome(
    [...own, ...ofKind('defined'), ...project.external, ...ofKind('built-in')],
    SHOWN.agents,
    'more subagent',
    agentTable,
  );
  if (own.length === 0)
    add(`To add your own, commit a Markdown file to ${code(`${SUBAGENTS_DIR}/`)} on the default branch.`);
  const absent = project.absent.map(
    ({ server, reason }) => `${code(server)} is absent: ${literal(sentence(unquoted(reason)))}`,
  );
  const problems = [...problemLines(project), ...absent];
  if (problems.length > 0) add('**Not in effect**');
  addSome(problems, SHOWN.problems, 'more problem', bullets);

  if (preview) {
    add('### Active once merged');
    addSome(preview.agents, SHOWN.agents, 'more new subagent', agentTable);
    const removed = preview.removed.map((name) => `${code(name)} is removed.`);
    addSome([...problemLines(preview, 'would be skipped'), ...removed], SHOWN.problems, 'more change', bullets);
  }

  folds.push({
    summary: plural(ofKind('detector').length, 'code-review detector'),
    text: agentTable(ofKind('detector')),
  });
  const notes = [...project.agents, ...(preview?.agents ?? [])].flatMap(({ name, notes }) =>
    notes.map((note) => `${code(name)}: ${noteMarkdown(note)}`),
  );
  if (notes.length > 0) folds.push({ summary: plural(notes.length, 'note'), text: bullets(notes) });
  return { text: blocks.join('\n\n'), folds };
}

function agentTable(agents: (Subagent | ExternalAgent)[]): string {
  return table(
    ['Name', 'Description', 'Model (set by)', 'Thinking (set by)'],
    agents.map((agent) => [
      code(agent.name),
      literal(abridge(agent.description, SHOWN.descriptionChars)),
      ...('model' in agent
        ? [
            `${code(agent.model)} (${setBy(agent, agent.modelSource)})`,
            `${agent.thinkingLevel} (${setBy(agent, agent.thinkingSource)})`,
          ]
        : [literal(whereExternal(agent)), '']),
    ]),
  );
}

function setBy({ kind }: Subagent, source: Source): string {
  return kind === 'defined' && source === 'file' ? 'its definition' : SOURCES[source];
}

function whereExternal({ title, device }: ExternalAgent): string {
  return `External: ${abridge(title, 60)}${device ? `, on ${device}` : ''}`;
}

function problemLines({ skipped, problems }: Pick<Roster, 'skipped' | 'problems'>, verb = 'is skipped'): string[] {
  return [
    ...skipped.map(({ file, reason }) => `${code(file)} ${verb}: ${literal(sentence(reason))}`),
    ...problems.map(({ where, reason }) => `${code(where)}: ${literal(sentence(reason))}`),
  ];
}

/** A line of YAML at the end of a note is there to be copied. */
function noteMarkdown(note: string): string {
  const [prose = '', yaml] = note.split(/ (subagents: \{.*)$/);
  return yaml ? `${literal(prose)} ${code(yaml)}` : literal(prose);
}

/** `/agents`, for a terminal. */
export function rosterText({ agents, external, absent, skipped, problems, main }: Project): string {
  const entry = (agent: Subagent): string =>
    [
      `  ${agent.name}${agent.file ? `  (${agent.file})` : ''}`,
      abridge(agent.description, SHOWN.descriptionChars),
      `${agent.model} (${setBy(agent, agent.modelSource)}), thinking ${agent.thinkingLevel} (${setBy(agent, agent.thinkingSource)})`,
      ...agent.notes.map((note) => `Note: ${note}`),
    ].join('\n    ');
  const ofKind = (kind: Subagent['kind']): string[] => agents.filter((agent) => agent.kind === kind).map(entry);
  const own = ofKind('repository');
  const sections = {
    'Built in': ofKind('built-in'),
    'Code-review detectors': ofKind('detector'),
    "The operator's": [
      ...ofKind('defined'),
      ...external.map((agent) =>
        [`  ${agent.name}`, abridge(agent.description, SHOWN.descriptionChars), whereExternal(agent)].join('\n    '),
      ),
    ],
    'This repository': own.length > 0 ? own : [`  None. To add one, put a Markdown file in ${SUBAGENTS_DIR}/.`],
    Skipped: skipped.map(({ file, reason }) => `  ${file}: ${sentence(reason)}`),
    'Absent servers': absent.map(({ server, reason }) => `  ${server}: ${sentence(reason)}`),
    'Dropped settings': problems.map(({ where, reason }) => `  ${where}: ${sentence(reason)}`),
    'No agent can run yet': main.unusable ? [`  ${main.unusable} ${FORM_ONLY}`] : [],
  };
  return Object.entries(sections)
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [title, ...lines].join('\n'))
    .join('\n\n');
}
