import { randomBytes } from 'node:crypto';
import { currentLine, versionsOf } from '../diff.ts';
import type { Happening } from '../platform.ts';
import { stateOf } from '../search.ts';
import type { Note, Repo, Subject, World } from '../world.ts';
import { jobJson, pipelineDetails } from './ci.ts';

export const newDiscussionId = () => randomBytes(20).toString('hex');

const noteableType = ({ source }: Subject) => (source ? 'MergeRequest' : 'Issue');
const labelsOf = (titles: string[]) => titles.map((title) => ({ title, type: 'ProjectLabel' }));

const branchesOf = ({ source, repo }: Subject) =>
  source && {
    source_branch: source.branch,
    target_branch: source.target,
    source_project_id: source.fork ? repo.id + 1_000_000 : repo.id,
    target_project_id: repo.id,
    state: source.merged ? 'merged' : source.closed ? 'closed' : 'opened',
    draft: source.draft,
  };

/** As lists and webhooks show a user: nothing says whether it is a bot. */
export function userJson(world: World, username: string) {
  const { id, deleted } = world.account(username);
  return { id, username, name: deleted ? 'Ghost User' : username };
}

/** An issue or a merge request, as the API lists it. */
export function issuableJson(world: World, subject: Subject) {
  const { id, number: iid, title, description, labels, author, source, confidential } = subject;
  const details = {
    id,
    iid,
    title,
    description,
    labels,
    author: userJson(world, author),
    updated_at: new Date(id).toISOString(),
  };
  return source
    ? { ...details, sha: source.versions[0]!.head, ...branchesOf(subject) }
    : { ...details, confidential, state: stateOf(subject).replace('open', 'opened') };
}

/** A position moves to the newest version while its line is unchanged, and otherwise stays behind. */
function positionOf(subject: Subject, note: Note) {
  const { inline, diff } = note;
  if (!inline || !diff) return undefined;
  const moved = subject.source!.versions[0]!.head === diff.head ? null : currentLine(subject, note);
  const { base, start = base, head } = moved ? versionsOf(subject)[0]! : diff;
  const line = moved ?? inline.line;
  return {
    position_type: 'text',
    base_sha: base,
    start_sha: start,
    head_sha: head,
    old_path: diff.oldPath ?? inline.path,
    new_path: inline.path,
    old_line: inline.side === 'old' ? line : null,
    new_line: inline.side === 'old' ? null : line,
  };
}

export const noteJson = (world: World, subject: Subject, note: Note) => ({
  id: note.id,
  type: note.inline ? 'DiffNote' : null,
  body: note.body,
  author: { ...userJson(world, note.author), state: 'active' },
  created_at: note.createdAt,
  system: false,
  noteable_type: noteableType(subject),
  noteable_iid: subject.number,
  position: positionOf(subject, note),
  ...(note.inline && { resolvable: true, resolved: note.resolved }),
  ...(note.resolvedBy && { resolved_by: userJson(world, note.resolvedBy), resolved_at: note.resolvedAt }),
  confidential: note.internal,
  internal: note.internal,
});

// The addresses are on another host, as they are behind a proxy: a client must not use them.
const projectJson = ({ id, path, isPublic, git }: Repo) => ({
  id,
  path_with_namespace: path,
  visibility_level: isPublic ? 20 : 0,
  default_branch: git.resolve('refs/heads/main') ? 'main' : null,
  web_url: `https://gitlab.invalid/${path}`,
  git_http_url: `https://gitlab.invalid/${path}.git`,
});

export function webhookJson(world: World, happening: Happening): [event: string, payload: object] {
  const { subject } = happening;
  const project = projectJson(subject.repo);
  const kind = subject.source ? 'merge_request' : 'issue';
  const attributes = {
    id: subject.id,
    iid: subject.number,
    title: subject.title,
    description: subject.description || null,
    author_id: world.account(subject.author).id,
    state: 'opened',
    labels: labelsOf(subject.labels),
    ...(branchesOf(subject) ?? { confidential: subject.confidential, type: subject.type }),
    ...(subject.source && { last_commit: { id: subject.source.versions[0]!.head } }),
  };

  if (happening.kind === 'pipeline') {
    const { pipeline } = happening;
    const isForRequest = pipeline.on === 'request' || pipeline.on === 'merge';
    return [
      'Pipeline Hook',
      {
        object_kind: 'pipeline',
        project,
        object_attributes: { ...pipelineDetails(pipeline), ...(isForRequest && { ref: subject.source!.branch }) },
        merge_request: isForRequest ? { iid: subject.number, ...branchesOf(subject) } : null,
        builds: pipeline.via === 'status' ? [] : pipeline.jobs.map(jobJson),
      },
    ];
  }

  if (happening.kind === 'label') {
    const { name, added, by } = happening;
    const previous = labelsOf(added ? subject.labels.filter((label) => label !== name) : [...subject.labels, name]);
    return [
      subject.source ? 'Merge Request Hook' : `${subject.confidential ? 'Confidential ' : ''}Issue Hook`,
      {
        object_kind: subject.type === 'Issue' ? kind : 'work_item',
        event_type: subject.confidential ? 'confidential_issue' : kind,
        user: userJson(world, by),
        project,
        object_attributes: { ...attributes, action: 'update' },
        labels: attributes.labels,
        changes: { labels: { previous, current: attributes.labels } },
      },
    ];
  }

  if (happening.kind === 'request') {
    const { action, by, before, leftDraft, formerTarget } = happening;
    return [
      'Merge Request Hook',
      {
        object_kind: kind,
        event_type: kind,
        user: userJson(world, by),
        project,
        object_attributes: { ...attributes, action, oldrev: before },
        labels: attributes.labels,
        changes: {
          ...(leftDraft && { draft: { previous: true, current: false } }),
          ...(formerTarget && { target_branch: { previous: formerTarget, current: subject.source!.target } }),
        },
      },
    ];
  }

  const { note } = happening;
  const confidential = note.internal || subject.confidential;
  return [
    confidential ? 'Confidential Note Hook' : 'Note Hook',
    {
      object_kind: 'note',
      event_type: confidential ? 'confidential_note' : 'note',
      user: userJson(world, note.author),
      project_id: project.id,
      project,
      object_attributes: {
        id: note.id,
        action: happening.kind === 'edit' ? 'update' : 'create',
        note: note.body,
        author_id: world.account(note.author).id,
        noteable_id: subject.id,
        noteable_type: noteableType(subject),
        discussion_id: note.threadId,
        type: note.inline ? 'DiffNote' : null,
        position: positionOf(subject, note) ?? null,
        internal: note.internal,
        system: false,
        created_at: note.createdAt.replace('T', ' ').replace(/\.\d+Z/, ' UTC'),
      },
      [kind]: attributes,
    },
  ];
}
