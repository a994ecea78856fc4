import { createHash } from 'node:crypto';
import { type DiffLine, fileDiff, versionsOf } from '../diff.ts';
import { page, Refusal, type Routes, violation } from '../http.ts';
import { BOT_NAME, type Note, nextId, resolveThread, type Subject } from '../world.ts';
import { newDiscussionId, userJson } from './json.ts';
import type { Desk } from './routes.ts';

const STATES = ['pending', 'running', 'success', 'failed', 'canceled', 'skipped'];

const ok = (body: unknown) => ({ status: 200, body });
const badLine = (why: string) => violation(400, `Note {:line_code=>["must be a valid line code"]} (${why})`);

/** Where a position points, by the request's own diff. */
function placeOf(subject: Subject, position: any): Partial<Note> {
  const { position_type, base_sha, start_sha, head_sha, old_path, new_path, old_line, new_line, line_range } = position;
  const version = versionsOf(subject).find(
    ({ base, start, head }) => base === base_sha && start === start_sha && head === head_sha,
  );
  if (position_type !== 'text' || !version) throw violation(400, 'Position is incomplete, or not of a diff version');
  const file = fileDiff(subject.repo.git, version.base, version.head, new_path);
  if (!file || file.oldPath !== old_path) throw badLine(`no file ${old_path} -> ${new_path}`);

  const isAt = (line: DiffLine) =>
    (line.sign === '+' ? null : line.old) === (old_line ?? null) &&
    (line.sign === '-' ? null : line.new) === (new_line ?? null);
  const hunk = file.hunks.find((lines) => lines.some(isAt));
  if (!hunk) throw badLine(`no line -${old_line} +${new_line} in ${new_path}`);
  const last = hunk.find(isAt)!;

  function coded({ line_code, type }: any) {
    const hash = createHash('sha1').update(new_path).digest('hex');
    const line = hunk!.find((each) => line_code === `${hash}_${each.old}_${each.new}`);
    if (!line || type !== (line.sign === '+' ? 'new' : 'old')) throw badLine(`no ${type} line ${line_code}`);
    return line;
  }
  const first = line_range ? coded(line_range.start) : last;
  if (line_range && (coded(line_range.end) !== last || hunk.indexOf(first) > hunk.indexOf(last))) {
    throw badLine('the range does not end at the position');
  }
  const side = last.sign === '-' || first.sign === '-' ? 'old' : 'new';
  return {
    inline: { path: new_path, line: last[side], side, ...(first !== last && { startLine: first[side] }) },
    diff: { ...version, oldPath: old_path, hunk: last.upToHere() },
  };
}

export function reviewRoutes({ world, projectAt, subjectAt, create, checkBody, requireDeveloper }: Desk): Routes {
  const requestAt = (params: Record<string, string>) => subjectAt({ ...params, kind: 'merge_requests' });
  const prepared = new Set<Subject>();

  function noteAt(params: Record<string, string>, { own = false } = {}) {
    const note = subjectAt({ kind: 'merge_requests', ...params }).comments.find(({ id }) => id === Number(params.id));
    if (!note) throw new Refusal(404, '404 Note Not Found');
    if (own && note.author !== BOT_NAME) throw violation(403, "403 Forbidden: someone else's note");
    return note;
  }

  return {
    // GitLab works out the diff in the background, so the first look finds none.
    'GET /projects/:project/merge_requests/:iid/versions': (call, params) => {
      const subject = requestAt(params);
      const versions = (prepared.has(subject) ? versionsOf(subject) : []).map(({ base, start, head }) => ({
        base_commit_sha: base,
        start_commit_sha: start,
        head_commit_sha: head,
      }));
      prepared.add(subject);
      return page(call, world.url, versions, 20);
    },

    'POST /projects/:project/merge_requests/:iid/discussions': (call, params) => {
      const subject = requestAt(params);
      const id = newDiscussionId();
      const { status, body } = create(call, subject, { threadId: id, ...placeOf(subject, call.json.position ?? {}) });
      return { status, body: status === 201 ? { id, individual_note: false, notes: [body] } : body };
    },

    'PUT /projects/:project/merge_requests/:iid/discussions/:id': (call, params) => {
      const subject = requestAt(params);
      requireDeveloper();
      if (!subject.comments.some(({ threadId }) => threadId === params.id)) throw new Refusal(404, '404 Not found');
      if (call.json.resolved !== true) throw violation(400, 'resolved is unset');
      resolveThread(subject, params.id, BOT_NAME);
      return ok({ id: params.id });
    },

    'PUT /projects/:project/:kind/:iid/notes/:id': (call, params) => {
      const note = noteAt(params, { own: true });
      note.body = checkBody(call.json.body).text.trimEnd();
      note.edits++;
      return ok({ id: note.id, body: note.body });
    },

    'DELETE /projects/:project/:kind/:iid/notes/:id': (_, params) => {
      const { comments } = subjectAt(params);
      comments.splice(comments.indexOf(noteAt(params, { own: true })), 1);
      return { status: 204 };
    },

    'GET /projects/:project/merge_requests/:iid/notes/:id/award_emoji': (call, params) => {
      const { reactions, downvotes } = noteAt(params);
      const awards = [
        ...reactions.map((name) => ({ name, user: userJson(world, BOT_NAME) })),
        ...downvotes.map((username) => ({ name: 'thumbsdown', user: userJson(world, username) })),
      ];
      return page(call, world.url, awards, 20);
    },

    // A status is a job. It joins a pipeline of that commit and ref, or else starts one, which the request then shows.
    'POST /projects/:project/statuses/:sha': (call, params) => {
      const repo = projectAt(params);
      requireDeveloper();
      const { sha = '' } = params;
      const { state, name, ref, pipeline_id, description = '' } = call.json;
      if (!repo.git.has(sha)) throw violation(404, '404 Commit Not Found');
      if (!STATES.includes(state) || description.length > 255) throw violation(400, 'Invalid state or description');
      if (repo.pipelines.some(({ id, error }) => id === pipeline_id && error)) {
        throw new Refusal(400, 'Cannot add status to pipeline with configuration errors');
      }
      if (repo.protected.has(ref)) throw new Refusal(403, '403 Forbidden');
      const current = repo.statuses.findLast((each) => each.sha === sha && each.name === name);
      if (current?.state === 'running' && ['pending', 'running', 'skipped'].includes(state)) {
        throw violation(400, `Cannot transition status from :running to :${state}`);
      }

      for (const { source, pipeline } of repo.subjects) {
        if (source?.fork && source.versions[0]!.head === sha && !ref?.startsWith('refs/merge-requests/')) {
          throw violation(400, `A fork's commit was given a pipeline on this project's branch ${ref}`);
        }
        if (!pipeline || (pipeline.sha !== sha && source!.versions[0]!.head !== sha)) continue;
        if (pipeline.sha !== sha || pipeline.ref !== ref || pipeline.id !== pipeline_id) {
          throw violation(400, "A new pipeline took the place of the merge request's own");
        }
      }
      repo.statuses.push({ id: nextId(), kind: 'status', sha, name, state, description });
      return { status: 201, body: { sha, name, status: state, description } };
    },
  };
}
