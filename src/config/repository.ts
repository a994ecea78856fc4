import { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import { parseYaml } from '../base/yaml.ts';
import { byName, flag, list, modelEntries, modelName, number, section, text } from './fields.ts';
import { prune } from './prune.ts';
import { thinkingLevel } from './thinking.ts';

export const REPOSITORY_CONFIG_FILE = '.daiv.yml';
export const MAX_REPOSITORY_CONFIG_BYTES = 256 * 1024;

const MAX_ENTRIES = 5000;
const DEEP = /^ *(?:[-?] +){100}/m;

const toggle = section({ enabled: flag.default(true) });

/** Most severe first. */
export const SEVERITIES = ['critical', 'important', 'suggestion', 'question'] as const;

export type Severity = (typeof SEVERITIES)[number];

export const severity = z.preprocess(
  (value) => (typeof value === 'string' ? value.trim().toLowerCase() : value),
  z.enum(SEVERITIES, { error: `use one of ${SEVERITIES.join(', ')}` }),
);

const extraDetector = z.preprocess(
  (value) => (typeof value === 'string' ? { name: value } : value),
  z.strictObject(
    { name: text, paths: list.optional() },
    { error: 'list subagents, each as a name or as { name, paths }' },
  ),
);

const mainAgent = z.object({
  model: modelName.optional(),
  fallback_model: modelName.optional(),
  thinking_level: thinkingLevel.optional(),
});

export const repositorySchema = z.object({
  allowed_usernames: list
    .default([])
    .describe('If not empty, only these people trigger the bot, whatever their access.'),
  default_branch: text.min(1, 'name a branch').optional().describe('The base of the requests that the bot opens.'),
  context_file_name: text.default('AGENTS.md').describe('The file of instructions that every agent is given.'),
  omit_content_patterns: list.default([]).describe('Files that diffs name but do not show. `*` crosses slashes.'),
  issue_addressing: toggle.describe('Answer mentions and labels on issues.'),
  pull_request_assistant: toggle.describe('Answer mentions on pull and merge requests.'),
  slash_commands: toggle.describe('Answer slash commands.'),
  pipeline_watch: section({
    enabled: flag.default(true),
    max_attempts: number(z.int({ error: 'use a whole number from 0 to 10' }).min(0).max(10)).default(3),
  }).describe('Try to fix failed CI on the requests that the bot opened.'),
  models: section({
    agent: z
      .union([modelName, mainAgent])
      .transform((entry): z.output<typeof mainAgent> => (typeof entry === 'string' ? { model: entry } : entry))
      .prefault({})
      .describe("The main agent's model, alone or with a fallback and a thinking level."),
    subagents: modelEntries.describe('A model, or a model and a thinking level, by subagent.'),
    skills: modelEntries.describe('The same by skill. The detectors inherit the entry for code-review.'),
  }),
  review: section({
    auto: flag.default(false).describe('Review each request from this repository when it is opened or pushed to.'),
    min_severity: severity.default('question').describe('Findings less severe than this are left out.'),
    max_inline: number(z.int({ error: 'use a whole number from 0 to 50' }).min(0).max(50))
      .default(10)
      .describe('Findings past this many are folded in the summary.'),
    ignore: list.default([]).describe('Files that are not reviewed. `*` crosses slashes.'),
    extra_detectors: z
      .preprocess((value) => [value].flat(), z.array(extraDetector))
      .default([])
      .describe("This repository's subagents that also review, optionally by path."),
  }),
  subagents: byName(z.object({ tools: list.optional() })).describe("Narrows a subagent's tools, by its name."),
});

export type RepositoryConfig = z.output<typeof repositorySchema>;

/** A setting that was dropped: where it stands, and why, with the fix. */
export interface Problem {
  where: string;
  reason: string;
}

export interface ConfigReading {
  config: RepositoryConfig;
  problems: Problem[];
  /** Why none of the file could be read. No agent runs then: the defaults may be what it was there to prevent. */
  unreadable?: string;
  /** Why nobody may trigger the bot: the file seems to restrict that, in a way that cannot be read. */
  locked?: string;
}

export function mayRestrict(source: string): boolean {
  // UTF-16 puts a NUL between the letters.
  return /^[^#\n]*allowed[-_ ]?usernames/im.test(source.replaceAll('\0', ''));
}

export function readRepositoryConfig(source: string): ConfigReading {
  const restricts = mayRestrict(source);
  // The parser's time grows with the square of the number of keys and brackets.
  if (source.split(/[:[{]/, MAX_ENTRIES + 1).length > MAX_ENTRIES || DEEP.test(source))
    return unreadableConfig('has over 5,000 keys and brackets, or nests too deeply. Shorten it.', restricts);
  let value: unknown;
  try {
    value = parseYaml(source);
  } catch (error) {
    return unreadableConfig(messageOf(error), restricts);
  }
  const { kept, dropped } = prune(repositorySchema, value);
  if (dropped[0]?.path.length === 0) return unreadableConfig('must hold "key: value" lines.', restricts);

  const problems = dropped.map(({ path, reason }) => ({
    where: `${REPOSITORY_CONFIG_FILE}: ${path.join('.')}`,
    reason,
  }));
  const badList = problems.find((_, index) => dropped[index]?.path[0] === 'allowed_usernames');
  return { config: repositorySchema.parse(kept), problems, locked: badList && `${badList.where}: ${badList.reason}.` };
}

/** `cause` continues the sentence "The file …". */
export function unreadableConfig(cause: string, restricts: boolean): ConfigReading {
  const unreadable = `${REPOSITORY_CONFIG_FILE} ${cause}`;
  return {
    config: repositorySchema.parse({}),
    problems: [{ where: REPOSITORY_CONFIG_FILE, reason: `no agent runs, because the file ${cause}` }],
    unreadable,
    locked: restricts ? unreadable : undefined,
  };
}
