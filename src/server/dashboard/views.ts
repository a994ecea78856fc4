import type { Outcome } from '../../agent/events.ts';
import type { ThinkingLevel } from '../../config/thinking.ts';
import type { ModelChoice, Usage } from '../../models/types.ts';
import type { Key, KeyKind } from '../../store/keys.ts';
import type { RunStatus } from '../../store/schema.ts';
import type { AgentSpending, RunSpending } from '../../store/spending.ts';

// What the server and the browser app say to each other. The app imports nothing else, so this file holds only types.

export type { Device } from '../../store/devices.ts';
export type { AgentSpending, Key, KeyKind, ModelChoice, Outcome, RunSpending, RunStatus, ThinkingLevel, Usage };

/** The body of every error. */
export interface Refused {
  error: string;
  /** By field: what is wrong with it. */
  fields?: Record<string, string>;
}

export interface RunRow {
  id: string;
  seq: number;
  status: RunStatus;
  /** Set from when a stop was asked for. */
  stoppedBy?: string;
  title: string;
  /** What started it, in a word or two. */
  cause: string;
  by?: string;
  repository: string;
  /** Its issue or request. */
  subject?: { label: string; title: string; url?: string };
  chat?: string;
  /** The request that holds its changes. */
  requestUrl?: string;
  mayRetry: boolean;
  /** The run that a retry made. */
  retriedAs?: string;
  createdAt: number;
  startedAt?: number;
  finishedAt?: number;
  spending?: RunSpending;
}

export interface RunPage {
  runs: RunRow[];
  hasMore: boolean;
}

export interface RunView extends RunRow {
  /** A task shows as a subsession of the run that started it, and only its result can have a turn. */
  role: 'message' | 'publish' | 'task' | 'result';
  /** As it was typed. */
  prompt?: string;
  choice?: Partial<ModelChoice>;
  /** Markdown. */
  answer?: { text?: string; folds?: { summary: string; text: string }[] };
  /** Whether a chat holds changes after this run. Unset when the run made no difference to that. */
  holds?: boolean;
}

/** An event, without the bulk that is fetched only when someone looks at it. */
export type Entry = { seq: number; run: string; session: string; at: number } & EntryBody;

export type EntryBody =
  /** `tool` is what its caller called. */
  | { type: 'started'; agent: string; model: string; kind?: 'external' | 'step'; tool: string }
  | { type: 'prompt'; text: string; isCut: boolean }
  | { type: 'reply'; text: string; calls: { id: string; name: string; summary: string }[] }
  | { type: 'result'; callId: string; isError: boolean }
  | { type: 'status'; line: string }
  | { type: 'usage'; model: string; usage: Usage }
  | { type: 'finished'; outcome: Outcome; durationMs: number };

/** One message of a stream. */
export interface Update {
  /** Those that are new or have changed. */
  runs: RunView[];
  entries: Entry[];
  /** The reply that is being written: keep `from` characters of the last draft, then add `text`. */
  draft?: { run: string; from: number; text: string };
  /** More entries are stored already, and follow at once. */
  isPartial: boolean;
}

export interface ChangedFile {
  path: string;
  oldPath: string;
  additions: number;
  deletions: number;
  /** The hunks, or why they are not shown. */
  diff: { text: string } | { omitted: string };
}

export interface Spend {
  days: string[];
  rows: AgentSpending[];
}

export interface KnownRepository {
  key: string;
  /** As the chat takes it. */
  name: string;
}

export interface ChatView {
  id: string;
  title: string;
  /** As the chat takes it. */
  repository: string;
  ref: string;
  by: string;
}

/** What a repository's own files decide about a chat. */
export interface ChatOptions {
  defaultRef: string;
  main: ModelChoice;
  commands: { name: string; description: string }[];
}

export interface ModelEntry {
  model?: string;
  thinking_level?: ThinkingLevel;
}

export type Grants = Record<'tools' | 'servers' | 'devices' | 'skills', string[]>;

export interface DefinedAgent {
  title?: string;
  description: string;
  instructions: string;
  repositories: string[];
  models: Partial<Record<'primary' | 'primary_fallback' | 'secondary' | 'secondary_fallback', ModelEntry>>;
  grants: Grants;
}

export interface ToolServer {
  url?: string;
  /** The program alone: its arguments can hold secrets. */
  command?: string;
  device?: string;
  server?: string;
  enabled: boolean;
  tools?: string[];
  repositories?: string[];
  timeout_seconds: number;
}

/** A model and a level, each a field of its own. */
export interface ModelRow {
  name: string;
  description: string;
  fields: Record<keyof ModelChoice, string>;
  /** What it runs on while it is empty. */
  inherits: Partial<ModelChoice>;
}

export interface SkillView {
  name: string;
  description: string;
  instructions: string;
  source: string;
  /** Its own, then its detectors'. */
  rows: ModelRow[];
}

export interface SettingsView {
  version: number;
  /** By field, where a source sets it. */
  values: Record<string, unknown>;
  /** By field: the variable or the file that sets it. */
  locks: Record<string, string>;
  problems: string[];
  /** Models to suggest. Any other can be typed. */
  models: string[];
  main: ModelRow[];
  subagents: ModelRow[];
  skills: SkillView[];
  /** Those that can be granted. */
  tools: string[];
}

export type Connection =
  | { outcome: 'tools'; tools: string[] }
  | { outcome: 'agent'; title: string; description: string }
  | { outcome: 'failed'; reason: string };

export interface NewKey {
  name: string;
  text: string;
  /** For a dashboard key. */
  link?: string;
}

/** What to run on a machine that is to offer an agent. */
export interface Recipe {
  url: string;
  /** The whole of its bridge.yml. */
  file: string;
  /** The same agent, served over HTTP with no bridge. */
  command: string;
}

export interface Check {
  title: string;
  state: 'done' | 'missing' | 'optional';
  detail: string;
}
