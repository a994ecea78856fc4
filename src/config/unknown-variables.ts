import { FIELD_VARIABLES, type Settings } from './settings.ts';
import type { Variables } from './variables.ts';

const KNOWN = [
  ...Object.keys(FIELD_VARIABLES),
  'DAIV_BRIDGE_KEY',
  'DAIV_BRIDGE_URL',
  'DAIV_CONFIG',
  'DAIV_DATA_DIR',
  'DAIV_EXTERNAL_URL',
  'DAIV_LOG_FORMAT',
  'DAIV_LOG_LEVEL',
  'DAIV_MCP_AGENT_TOKEN',
  'DAIV_MENTION',
  'DAIV_PUBLISH',
  'DAIV_SETUP_GITLAB_TOKEN',
  'DAIV_WORKERS',
];

const NO_SLIPS = [
  // DAIV's own, for which docs/from-daiv.md gives the counterparts.
  /^DAIV_(AGENT_EXPLORE_MODEL_NAME|AGENT_RECURSION_LIMIT|WEB_SEARCH_ENGINE|WEB_SEARCH_API_KEY|SANDBOX_\w+)$/,
  // What Kubernetes sets for each service whose name starts with daiv.
  /_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_\w+)$/,
  // The mark on the programs that daiv starts.
  /^DAIV_TREE_/,
];

/** A warning for each `DAIV_` variable that nothing reads. */
export function unknownVariables(variables: Variables, settings: Settings): string[] {
  const everything = JSON.stringify(settings, (_, value) => (value instanceof Map ? [...value] : value));
  const read = new Set([...KNOWN, ...(everything.match(/DAIV_\w+/gi) ?? [])]);
  const isUnknown = (name: string): boolean =>
    /^DAIV_/i.test(name) &&
    !read.has(name) &&
    !NO_SLIPS.some((pattern) => pattern.test(name)) &&
    !(name.endsWith('_PORT') && name.replace(/PORT$/, 'SERVICE_HOST') in variables);
  return Object.keys(variables)
    .filter((name) => variables[name] && isUnknown(name))
    .map((name) => `${name} is not a variable of daiv, and is ignored. ${adviceOn(name.toUpperCase())}`);
}

function adviceOn(name: string): string {
  const [nearest] = KNOWN.map((known) => ({ known, edits: editDistance(name, known) }))
    .filter(({ known, edits }) => edits <= known.length / 3)
    .sort((a, b) => a.edits - b.edits);
  return nearest ? `Did you mean ${nearest.known}?` : 'docs/configuration.md lists them.';
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (const [done, letter] of [...from].entries()) {
    let left = done + 1;
    const row = [...to].map((other, index) => {
      const [diagonal = 0, up = 0] = above.slice(index, index + 2);
      left = Math.min(left + 1, up + 1, diagonal + Number(letter !== other));
      return left;
    });
    above = [done + 1, ...row];
  }
  return above.at(-1) ?? 0;
}
