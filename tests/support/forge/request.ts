import { fromMarkdown } from 'mdast-util-from-markdown';
import { visit } from 'unist-util-visit';
import { currentLine } from './diff.ts';
import type { Changes } from './git.ts';
import type { Stage } from './repository.ts';
import {
  addSubject,
  BOT_NAME,
  type FakeComment,
  type Job,
  type Note,
  nextId,
  type Pipeline,
  type Repo,
  resolveThread,
  type Subject,
  type SubjectOptions,
} from './world.ts';

/** What makes a request a draft on GitLab. */
export const DRAFT_MARK = /^(?:draft:|\[draft\]|\(draft\))\s*/i;

export interface RequestOptions extends SubjectOptions {
  /** Committed on the branch first. */
  files?: Changes;
  branch?: string;
  target?: string;
  fork?: boolean;
  draft?: boolean;
}

type PipelineOptions = Partial<Pick<Pipeline, 'name' | 'on' | 'via' | 'error'>>;

export function openRequest(platform: 'github' | 'gitlab', repo: Repo, options: RequestOptions) {
  const subject = addSubject(platform, repo, 'request', { author: BOT_NAME, ...options });
  const { files, branch = `change-${subject.number}`, target = 'main', fork = false, draft = false } = options;
  const ref = `refs/${platform === 'github' ? 'pull' : 'merge-requests'}/${subject.number}/head`;
  subject.source = { branch, target, fork, ref, draft, closed: false, versions: [] };
  if (files) repo.git.commit(fork ? ref : `refs/heads/${branch}`, files);
  followBranches(repo);
  return subject;
}

/** Points each request's ref at the tip of its branch, and keeps each head as a version. Gives the open ones that moved. */
export function followBranches({ git, subjects }: Repo) {
  const moved: { subject: Subject; before?: string }[] = [];
  for (const subject of subjects) {
    const { source } = subject;
    const head = source && git.resolve(source.fork ? source.ref : `refs/heads/${source.branch}`);
    if (!head || head === source.versions[0]?.head) continue;
    git.run(['update-ref', source.ref, head]);
    if (!source.closed) moved.push({ subject, before: source.versions[0]?.head });
    source.versions.unshift({ head, start: git.resolve(`refs/heads/${source.target}`)! });
  }
  return moved;
}

/** What people do to a request. An action that sends a webhook waits for the answer. */
export function requestActions({ name, world, platform, announce }: Stage, subject: Subject) {
  const { repo, source } = subject;
  const { git } = repo;
  const branch = source!.fork ? source!.ref : `refs/heads/${source!.branch}`;
  const person = subject.author === BOT_NAME ? 'maintainer' : subject.author;
  const head = () => source!.versions[0]!.head;

  function rewrite(tree: string, parent: string, message: string) {
    git.run(['update-ref', branch, git.run(['commit-tree', tree, '-p', parent, '-m', message])]);
  }

  function moved(by: string, { before, leftDraft }: { before?: string; leftDraft?: boolean }) {
    followBranches(repo);
    if (leftDraft) {
      source!.draft = false;
      if (name === 'gitlab') subject.title = subject.title.replace(DRAFT_MARK, '');
    }
    return announce({ kind: 'request', action: 'update', subject, by, before, leftDraft });
  }

  /** Runs CI on the head. The result is that of its webhook. */
  function runPipeline(
    given: Partial<Omit<Job, 'id'>>[],
    { name = 'CI', on = 'request', via, error }: PipelineOptions = {},
  ) {
    const jobs = given.map(
      (job): Job => ({ id: nextId(), name: 'test', state: 'passed', log: '', allowedToFail: false, ...job }),
    );
    const counted = jobs.filter((job) => job.state === 'running' || !job.allowedToFail).map((job) => job.state);
    const state =
      (['running', 'failed', 'cancelled'] as const).find((each) => counted.includes(each)) ??
      (error ? 'failed' : 'passed');
    const merge = ['commit-tree', `${head()}^{tree}`, '-p', source!.target, '-p', head(), '-m', 'Merge'];
    const pipeline = {
      id: nextId(),
      name,
      subject,
      sha: on === 'merge' ? git.run(merge) : head(),
      on,
      via,
      error,
      state,
      jobs,
    };
    repo.pipelines.push(pipeline);
    return announce({ kind: 'pipeline', subject, pipeline });
  }

  return {
    runPipeline,
    passPipeline: (options?: PipelineOptions) => runPipeline([{ log: 'All tests passed.\n' }], options),
    failPipeline: ({
      job = 'test',
      log = 'Error: a test failed.\n',
      ...options
    }: PipelineOptions & { job?: string; log?: string } = {}) =>
      runPipeline([{ name: job, state: 'failed', log }], options),

    url: `${world.url}/${repo.path}${platform.requestPath(subject.number)}`,

    open: () => announce({ kind: 'request', action: 'open', subject, by: subject.author }),

    close() {
      source!.closed = true;
      return announce({ kind: 'request', action: 'close', subject, by: person });
    },

    reopen() {
      source!.closed = false;
      return announce({ kind: 'request', action: 'reopen', subject, by: person });
    },

    /** With `ready`, GitHub sends two events, and the result is the second. */
    async push(changes: Changes, { amend = false, ready = false, author = person } = {}) {
      const before = head();
      const commit = git.commit(branch, changes);
      if (amend) rewrite(`${commit}^{tree}`, `${before}^`, `Amend ${before}`);
      if (!ready || name === 'gitlab') return moved(author, { before, leftDraft: ready });
      await moved(author, { before });
      return moved(author, { leftDraft: true });
    },

    /** Leaves the whole change as one commit on the tip of `main`. */
    rebase() {
      const before = head();
      rewrite(git.run(['merge-tree', '--write-tree', 'main', before]), 'main', `Rebase ${before}`);
      return moved(person, { before });
    },

    retarget(branch: string) {
      const formerTarget = source!.target;
      source!.target = branch;
      source!.versions.unshift({ head: head(), start: git.resolve(`refs/heads/${branch}`)! });
      return announce({ kind: 'request', action: 'update', subject, by: person, formerTarget });
    },

    ready: () => moved(person, { leftDraft: true }),

    resolve(comment: FakeComment, { author = 'maintainer' } = {}) {
      resolveThread(subject, comment.threadId, author);
    },

    /** What GitLab does to a thread whose line a push changes. With `resolves`, the project resolves such threads. */
    outdate(comment: FakeComment, { resolves = false, at = new Date() } = {}) {
      if (resolves && !comment.resolved) resolveThread(subject, comment.threadId, person, at.toISOString());
      (comment as Note).outdated = { by: person, at: at.toISOString() };
    },

    downvote(comment: FakeComment, { author = 'maintainer' } = {}) {
      (comment as Note).downvotes.push(author);
    },

    /** The file's text as the platform's button would leave it. */
    applySuggestion(comment: FakeComment) {
      const blocks: { lang: string; value: string }[] = [];
      visit(fromMarkdown(comment.body), 'code', ({ lang, value }) => {
        if (lang && /^suggestion(:|$)/i.test(lang)) blocks.push({ lang, value });
      });
      const { inline } = comment;
      const line = inline && inline.side !== 'old' && currentLine(subject, comment as Note);
      const span = line && blocks.length === 1 && platform.suggestionSpan(blocks[0]!.lang, inline);
      if (!span) throw new Error('The comment has no single suggestion that can be applied.');

      const lines = git.show(head(), inline.path).split(/(?<=\n)/);
      const { value } = blocks[0]!;
      const last = line + span.below;
      const deletes = name === 'gitlab' ? !value.trim() : !value;
      const replacement = deletes ? '' : value + (/\r?\n$/.exec(lines[last - 1]!)?.[0] ?? '');
      return [...lines.slice(0, line - span.above - 1), replacement, ...lines.slice(last)].join('');
    },
  };
}
