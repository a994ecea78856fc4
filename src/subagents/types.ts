import type { ModelEntry } from '../config/fields.ts';
import type { Problem, RepositoryConfig } from '../config/repository.ts';
import type { Settings } from '../config/settings.ts';
import type { ModelChain, ModelChoice } from '../models/types.ts';
import type { ExternalAgent } from '../tools/mcp/mcp.ts';
import type { SubagentKind } from './definition.ts';
import type { SubagentFile } from './files.ts';
import type { MainModel } from './main-model.ts';
import type { Resolution } from './precedence.ts';

export interface Subagent extends Omit<Resolution, 'passedOver'> {
  name: string;
  title?: string;
  description: string;
  instructions: string;
  kind: SubagentKind;
  file: string | null;
  fallbacks: ModelChoice[];
  /** Its models are the only ones that it may use, whatever a skill asks for. */
  pinned?: boolean;
  tools: string[];
  /** Unset for all of them. */
  skills?: string[];
  notes: string[];
}

/** What the operator's MCP servers offer to a run. */
export interface Reach {
  tools: { name: string; server: string }[];
  agents: ExternalAgent[];
  absent: { server: string; reason: string }[];
}

export interface Skipped {
  file: string;
  reason: string;
  /** Further files that are past the same limit. */
  others?: string[];
}

export interface Roster {
  agents: Subagent[];
  external: ExternalAgent[];
  /** The `code-review` skill's models, on which a review's verifier runs. */
  verifier: ModelChain;
  skipped: Skipped[];
  /** Settings that were dropped. */
  problems: Problem[];
  /** Values that were dropped from subagent files which still load. */
  warnings: Problem[];
}

export interface RosterInput {
  settings: Settings;
  config: RepositoryConfig;
  main: MainModel;
  files: SubagentFile[];
  /** The main agent's tools in this run, less delegation. */
  tools: string[];
  reach: Reach;
  /** The repository's path. The user's own checkout has none, and every defined agent serves it. */
  repository?: string;
  /** What an operator's own `code-review` skill declares. */
  reviewMetadata?: ModelEntry;
}
