import { foldName } from '../config/fields.ts';
import { matchesAny } from '../config/patterns.ts';
import { chainOf } from '../subagents/main-model.ts';
import type { Subagent } from '../subagents/types.ts';
import { isProse, isTest } from './classify.ts';
import { groupBy } from './group.ts';
import { RULES_FILE } from './pack.ts';
import { REPORT_FINDINGS, type ReportedFinding, type Seat } from './panel.ts';
import type { Reviewer } from './types.ts';

export interface Detector {
  name: string;
  /** Missing when `.daiv.yml` names a subagent that does not load. */
  seat?: Seat<ReportedFinding>;
  appliesTo(path: string): boolean;
  /** Why it was skipped, if it applies to no file. */
  otherwise: string;
}

type Scope = Pick<Detector, 'appliesTo' | 'otherwise'>;

const EVERYTHING: Scope = { appliesTo: () => true, otherwise: '' };
const CODE: Scope = { appliesTo: (path) => !isProse(path), otherwise: 'only documents changed' };

export function chooseDetectors(
  { agents, config, context }: Reviewer['project'],
  rules: string,
  all: boolean,
): Detector[] {
  const scopes: Record<string, Scope> = {
    'cr-performance': {
      appliesTo: (path) => !isProse(path) && !isTest(path),
      otherwise: 'only documents and tests changed',
    },
    'cr-structure': CODE,
    'cr-tests': CODE,
    'cr-custom-rules': {
      appliesTo: () => Boolean(rules || context),
      otherwise: `there is no ${RULES_FILE} or ${config.context_file_name} before this change`,
    },
  };
  const builtIn = agents
    .filter(({ kind }) => kind === 'detector')
    .map((agent) => ({
      name: agent.name,
      seat: seatOf(agent, agent.instructions),
      ...((!all && scopes[agent.name]) || EVERYTHING),
    }));

  // A subagent that is listed twice runs once, on the paths of both entries.
  const entries = groupBy(config.review.extra_detectors, ({ name }) => foldName(name));
  const extra = [...entries].map(([key, listed]): Detector => {
    const name = listed[0]?.name ?? key;
    const paths = listed.every((entry) => entry.paths) ? listed.flatMap((entry) => entry.paths ?? []) : undefined;
    const agent = agents.find((agent) => agent.kind === 'repository' && foldName(agent.name) === key);
    const focus = paths ? `\n\nReview only files that match: ${paths.join(', ')}` : '';
    return {
      name: agent?.name ?? name,
      seat:
        agent &&
        seatOf(
          agent,
          `${agent.instructions}${focus}\n\nWhatever form of answer is asked for above, finish by calling report_findings.`,
        ),
      appliesTo: (path) => all || !paths || matchesAny(path, paths),
      otherwise: 'no changed file matches its paths',
    };
  });
  return [...builtIn, ...extra.filter(({ name }) => !builtIn.some((each) => each.name === foldName(name)))];
}

export function plainPass({ verifier: models }: Reviewer['project']): Detector {
  const name = 'plain';
  const role = `Detector: ${name}\n\nReview this change for faults of any kind, then call report_findings.`;
  return { name, seat: { name, models, role, reportsWith: REPORT_FINDINGS }, ...EVERYTHING };
}

function seatOf(agent: Subagent, charter: string): Seat<ReportedFinding> {
  const { name, fallbacks } = agent;
  return {
    name,
    models: chainOf(agent, fallbacks),
    role: `Detector: ${name}\n\n${charter}`,
    reportsWith: REPORT_FINDINGS,
  };
}
