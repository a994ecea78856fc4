import { currentLine, fileDiff, versionsOf } from '../diff.ts';
import { type Call, Refusal, type Routes, violation } from '../http.ts';
import { BOT_NAME, type Note, nextId, type Repo, resolveThread, type Status, type Subject } from '../world.ts';
import { APP_ID } from './auth.ts';
import { checkRunsAt, counted } from './ci.ts';
import type { Desk } from './routes.ts';

const CONCLUSIONS = ['action_required', 'cancelled', 'failure', 'neutral', 'success', 'skipped', 'timed_out'];

const ok = (body: unknown) => ({ status: 200, body });

/** Where a review's comment goes, by the request's own diff. */
function placeOf(subject: Subject, { base, head }: { base: string; head: string }, comment: any): Partial<Note> {
  const { path, line, side, start_line: startLine, start_side: startSide } = comment;
  const file = fileDiff(subject.repo.git, base, head, path);
  if (!file) throw violation(422, `Path could not be resolved: ${path}`);

  function locate(number: number, on: string) {
    const [key, absent] = on === 'LEFT' ? (['old', '+'] as const) : (['new', '-'] as const);
    for (const hunk of on === 'LEFT' || on === 'RIGHT' ? file!.hunks : []) {
      const index = hunk.findIndex((each) => each[key] === number && each.sign !== absent);
      if (index >= 0) return { hunk, index };
    }
    throw violation(422, `Line could not be resolved: ${path}:${number} ${on}`);
  }

  const last = locate(line, side);
  if (startLine !== undefined) {
    const first = locate(startLine, startSide);
    if (first.hunk !== last.hunk) throw violation(422, 'The start line must be part of the same hunk as the line');
    if (first.index >= last.index) throw violation(422, 'The start line must precede the end line');
  }
  return {
    inline: { path, line, side: side === 'LEFT' ? 'old' : 'new', ...(startLine && { startLine }) },
    diff: { base, head, hunk: last.hunk[last.index]!.upToHere() },
  };
}

export function reviewRoutes({ world, auth, json, repoAt, subjectAt, authorise, create, checkBody }: Desk): Routes {
  function requireCommit({ git }: Repo, sha: string) {
    if (!/^[\da-f]{40}$/.test(sha) || !git.has(sha)) throw violation(422, `No commit found for SHA: ${sha}`);
  }

  const checkJson = ({ id, name, state }: Status) => ({
    id,
    name,
    status: CONCLUSIONS.includes(state) ? 'completed' : state,
    conclusion: CONCLUSIONS.includes(state) ? state : null,
    app: { id: APP_ID, slug: BOT_NAME },
  });

  function checkFields({ status = 'queued', conclusion, output }: any) {
    const isValid = conclusion ? CONCLUSIONS.includes(conclusion) : ['queued', 'in_progress'].includes(status);
    if (!isValid) throw violation(422, 'Invalid status or conclusion');
    if (!output?.title || !output.summary) throw violation(422, 'The output needs a title and a summary');
    return { state: conclusion ?? status, description: output.title };
  }

  return {
    'POST /v3/repos/:owner/:repo/pulls/:number/reviews': (call, params) => {
      const subject = subjectAt(call, params);
      const { event, commit_id, comments = [] } = call.json;
      // GitHub allows it, but a frozen worker could then double a review for good.
      if (event) throw violation(422, 'A review must start as a pending one');
      if (subject.pendingReview) throw new Refusal(422, 'User can only have one pending review per pull request');
      const version = versionsOf(subject).find(({ head }) => head === commit_id);
      if (!version) throw violation(422, 'commit_id is not part of the pull request');
      for (const { body } of comments) checkBody(body);
      const places = comments.map((comment: unknown) => placeOf(subject, version, comment));

      const notes = comments.map(({ body }, index) => ({ body, place: places[index] }));
      subject.pendingReview = { id: nextId(), body: call.json.body, notes };
      return ok({ id: subject.pendingReview.id, state: 'PENDING', user: json.user(BOT_NAME) });
    },

    'POST /v3/repos/:owner/:repo/pulls/:number/reviews/:id/events': (call, params) => {
      const subject = subjectAt(call, params);
      const { event, body } = call.json;
      if (event !== 'COMMENT') throw violation(422, `A review must be submitted as a comment, not as ${event}`);
      if (subject.pendingReview?.id !== Number(params.id)) throw new Refusal(404, 'Not Found');
      const { notes = [] } = subject.pendingReview;
      subject.pendingReview = undefined;
      const review = create(body, subject, { isReview: true });
      for (const note of notes) {
        const id = nextId();
        create(note.body, subject, { id, threadId: String(id), ...note.place });
      }
      return ok(review.body);
    },

    'DELETE /v3/repos/:owner/:repo/pulls/:number/reviews/:id': (call, params) => {
      const subject = subjectAt(call, params);
      if (subject.pendingReview?.id !== Number(params.id)) throw violation(422, 'Can not delete a non-pending review');
      subject.pendingReview = undefined;
      return ok({ id: Number(params.id), user: json.user(BOT_NAME) });
    },

    'GET /v3/repos/:owner/:repo/commits/:sha/check-runs': (call, params) => {
      const { statuses } = authorise(call, repoAt(params), 'checks');
      const name = call.query.get('check_name');
      if (!name) {
        const own = statuses.filter(({ kind, sha }) => kind === 'check' && sha === params.sha).map(checkJson);
        return counted(world, call, 'check_runs', [...checkRunsAt(repoAt(params), params.sha), ...own]);
      }
      const latest = statuses.findLast(
        (each) => each.kind === 'check' && each.sha === params.sha && each.name === name,
      );
      const anotherApps = { id: 1, name, status: 'in_progress', app: { id: 1, slug: 'other-bot' } };
      const runs = [anotherApps, ...(latest ? [checkJson(latest)] : [])];
      return ok({ total_count: runs.length, check_runs: runs });
    },

    'POST /v3/repos/:owner/:repo/check-runs': (call, params) => {
      if (!auth.requireToken(call).installation) throw violation(403, 'You must authenticate via a GitHub App.');
      const repo = authorise(call, repoAt(params), 'checks');
      const { name, head_sha: sha } = call.json;
      requireCommit(repo, sha);
      const check: Status = { id: nextId(), kind: 'check', sha, name, ...checkFields(call.json) };
      repo.statuses.push(check);
      return { status: 201, body: checkJson(check) };
    },

    'PATCH /v3/repos/:owner/:repo/check-runs/:id': (call, params) => {
      const check = authorise(call, repoAt(params), 'checks').statuses.find(({ id }) => id === Number(params.id));
      if (!check) throw violation(403, "Not one of this App's check runs");
      if (CONCLUSIONS.includes(check.state) && !call.json.conclusion) throw violation(422, 'The run has completed');
      return ok(checkJson(Object.assign(check, checkFields(call.json))));
    },

    'POST /v3/repos/:owner/:repo/statuses/:sha': (call, params) => {
      const repo = authorise(call, repoAt(params), 'statuses');
      const { state, context: name, description = '' } = call.json;
      requireCommit(repo, params.sha!);
      if (!['error', 'failure', 'pending', 'success'].includes(state)) throw violation(422, 'Invalid state');
      if (description.length > 140) throw violation(422, 'description is too long (maximum is 140 characters)');
      if (/[\u{10000}-\u{10FFFF}]/u.test(description))
        throw violation(422, "description doesn't accept 4-byte Unicode");
      repo.statuses.push({ id: nextId(), kind: 'status', sha: params.sha!, name, state, description });
      return { status: 201, body: { state, context: name, description } };
    },
  };
}

/** GraphQL's `reviewThreads`. GraphQL names an App without `[bot]`. */
export function reviewThreads({ world }: Desk, subject: Subject, size: number, after: string | null | undefined) {
  if (!(size >= 1 && size <= 100)) throw violation(400, 'A page holds 1 to 100 nodes');
  const actor = (login: string) => ({ login, databaseId: world.account(login).id });
  const firsts = subject.comments.filter(({ id, threadId }) => threadId === String(id));
  const start = Number(after ?? 0);
  const nodes = firsts.slice(start, start + size).map((note) => ({
    id: `thread-${note.id}`,
    isResolved: note.resolved,
    resolvedBy: note.resolvedBy ? actor(note.resolvedBy) : null,
    path: note.inline!.path,
    line: currentLine(subject, note),
    comments: {
      nodes: [
        {
          body: note.body,
          state: 'SUBMITTED',
          fullDatabaseId: String(note.id),
          author: world.account(note.author).deleted ? null : actor(note.author),
          reactions: { nodes: note.downvotes.map((login) => ({ user: actor(login) })) },
        },
      ],
    },
  }));
  return { nodes, pageInfo: { hasNextPage: start + size < firsts.length, endCursor: String(start + size) } };
}

export function resolveReviewThread({ world, authorise }: Desk, call: Call, id: string) {
  const threadId = id.replace(/^thread-/, '');
  const subject = world.repos
    .flatMap(({ subjects }) => subjects)
    .find(({ comments }) => comments.some((note) => note.threadId === threadId));
  if (!subject) throw new Refusal(404, `Could not resolve to a node with the global id of '${id}'`);
  authorise(call, subject.repo, 'contents');
  resolveThread(subject, threadId, BOT_NAME);
  return { clientMutationId: null };
}
