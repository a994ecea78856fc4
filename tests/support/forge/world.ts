import type { Git } from './git.ts';
import type { Attempt, Happening } from './platform.ts';
import { createStorage } from './storage.ts';

// What a fake platform knows, in neither platform's words.

export type Role = 'maintain' | 'write' | 'read' | 'guest' | 'none';

interface Account {
  id: number;
  username: string;
  role: Role;
  isBot?: boolean;
  deleted?: boolean;
}

export interface FakeComment {
  id: number;
  author: string;
  body: string;
  /** A GitLab discussion's id, or on GitHub the id of an inline thread's first comment. */
  threadId?: string;
  internal: boolean;
  /** As it was posted. People's comments have only the path and the line. */
  inline?: { path: string; line: number; side?: 'old' | 'new'; startLine?: number };
  resolved: boolean;
  resolvedBy?: string;
  edits: number;
  reactions: string[];
  /** The body of a submitted GitHub review. */
  isReview?: boolean;
}

export interface Note extends FakeComment {
  createdAt: string;
  resolvedAt?: string;
  /** The push that changed its line. */
  outdated?: { by: string; at: string };
  diff?: { base: string; start?: string; head: string; oldPath?: string; hunk: string };
  /** Who gave it a thumbs-down. */
  downvotes: string[];
}

export interface Subject {
  id: number;
  repo: Repo;
  kind: 'issue' | 'request';
  number: number;
  title: string;
  description: string;
  author: string;
  labels: string[];
  reactions: string[];
  confidential: boolean;
  /** GitLab's name for the kind of work item. */
  type: string;
  comments: Note[];
  /** For an issue. A request has this in `source`. */
  closed?: boolean;
  /** On GitHub, the repository that now has the issue. */
  transferredTo?: Repo;
  source?: {
    branch: string;
    target: string;
    fork: boolean;
    ref: string;
    draft: boolean;
    closed: boolean;
    merged?: boolean;
    /** Each head with the tip of the target at the time, newest first. */
    versions: { head: string; start: string }[];
  };
  /** On GitHub, a review that the bot's account has begun and not submitted. */
  pendingReview?: { id: number; body: string; notes?: { body: string; place: Partial<Note> }[] };
  /** On GitLab, the request's own CI pipeline. */
  pipeline?: { id: number; sha: string; ref: string; status: string; project_id: number };
}

export interface Status {
  id: number;
  kind: 'check' | 'status';
  sha: string;
  name: string;
  /** The platform's word. For a check that has completed, its conclusion. */
  state: string;
  description: string;
}

export interface Job {
  id: number;
  name: string;
  state: 'passed' | 'failed' | 'cancelled' | 'running';
  log: string;
  allowedToFail: boolean;
}

/** A GitLab pipeline, or one workflow's run on GitHub. */
export interface Pipeline {
  id: number;
  name: string;
  subject: Subject;
  sha: string;
  /** What it ran for. `merge` is GitLab's merged results. */
  on: 'request' | 'branch' | 'merge' | 'tag';
  /** Another service that reports by GitHub's checks or by commit statuses, or GitLab's child pipeline. */
  via?: 'checks' | 'status' | 'child';
  /** What is wrong with its configuration. */
  error?: string;
  state: Job['state'];
  jobs: Job[];
}

export interface Repo {
  id: number;
  path: string;
  isPublic: boolean;
  git: Git;
  subjects: Subject[];
  statuses: Status[];
  /** GitLab's "Pipelines must succeed". */
  requiresPipeline: boolean;
  /** False for a GitHub plan without draft pull requests. */
  hasDrafts: boolean;
  /** How many more times GitLab denies that a pushed branch exists. */
  branchLag: number;
  protected: Set<string>;
  labels: string[];
  pipelines: Pipeline[];
  uploads: Map<string, Buffer>;
}

export const BOT_NAME = 'daiv-bot';

let lastId = 1000;

export const nextId = () => ++lastId;

export function createWorld() {
  const accounts: Account[] = [
    { id: 11, username: 'maintainer', role: 'maintain' },
    { id: 12, username: 'developer', role: 'write' },
    { id: 13, username: 'reader', role: 'read' },
    { id: 14, username: 'stranger', role: 'none' },
    { id: 15, username: 'ghost', role: 'none', deleted: true },
    { id: 16, username: 'other-bot', role: 'write', isBot: true },
    { id: 17, username: BOT_NAME, role: 'write' },
  ];
  let clock = Date.now();
  return {
    url: '',
    storage: createStorage(),
    accounts,
    repos: [] as Repo[],
    violations: [] as string[],
    /** Every webhook that was sent or could not be, oldest first. */
    attempts: [] as Attempt[],
    /** GitHub permissions that the bot was not given. */
    withheld: new Set<string>(),
    account(username: string) {
      const account = accounts.find((each) => each.username === username);
      if (!account) throw new Error(`The fake platform has no user "${username}".`);
      return account;
    },
    addComment(subject: Subject, fields: Pick<Note, 'author' | 'body'> & Partial<Note>) {
      // GitHub's times have whole seconds, and the order of comments must show in them.
      clock += 1000;
      const createdAt = new Date(clock).toISOString();
      const untouched = { reactions: [], downvotes: [], resolved: false, edits: 0 };
      const note: Note = { id: nextId(), internal: false, ...untouched, createdAt, ...fields };
      subject.comments.push(note);
      return note;
    },
  };
}

export type World = ReturnType<typeof createWorld>;

export const canPush = (role: Role) => role === 'write' || role === 'maintain';

/** Both platforms create a label that does not exist. */
export function addLabels(world: World, subject: Subject, names: string[], echo: (happening: Happening) => void) {
  for (const name of names.filter((each) => !subject.labels.includes(each))) {
    if (!subject.repo.labels.includes(name)) world.violations.push(`Created the label ${name}`);
    subject.labels.push(name);
    echo({ kind: 'label', subject, name, added: true, by: BOT_NAME });
  }
}

export interface SubjectOptions {
  title?: string;
  description?: string;
  author?: string;
  labels?: string[];
  number?: number;
}

export type IssueOptions = SubjectOptions & { confidential?: boolean; type?: string; closed?: boolean };

export function addSubject(platform: 'github' | 'gitlab', repo: Repo, kind: Subject['kind'], fields: IssueOptions) {
  // GitHub numbers issues and requests together, GitLab apart.
  const taken = repo.subjects.filter((each) => platform === 'github' || each.kind === kind).map((s) => s.number);
  const { number = Math.max(0, ...taken) + 1, author = 'maintainer', confidential = false, type = 'Issue' } = fields;
  const { title = `An example ${kind}`, description = '', labels = [], closed } = fields;
  if (taken.includes(number)) throw new Error(`Number ${number} is taken in ${repo.path}.`);
  if (confidential && platform === 'github') throw new Error('GitHub has no confidential issues.');
  const details = { title, description, author, labels: [...labels], reactions: [], confidential, type, closed };
  const subject: Subject = { id: nextId(), repo, kind, number, ...details, comments: [] };
  repo.subjects.push(subject);
  return subject;
}

export function resolveThread(
  { comments }: Subject,
  threadId: string | undefined,
  by: string,
  at = new Date().toISOString(),
) {
  if (!threadId) throw new Error('Only a thread can be resolved.');
  const resolution = { resolved: true, resolvedBy: by, resolvedAt: at };
  for (const note of comments) if (note.threadId === threadId) Object.assign(note, resolution);
}
