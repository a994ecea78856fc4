import { versionsOf } from '../diff.ts';
import { type Call, page, Refusal, type Routes, violation } from '../http.ts';
import type { Happening } from '../platform.ts';
import { BOT_NAME, type Note, nextId, type Subject, type World } from '../world.ts';
import { changeRoutes } from './changes.ts';
import { ciRoutes, pipelineJson } from './ci.ts';
import { hookRoutes, type Instance } from './hooks.ts';
import { issuableJson, newDiscussionId, noteJson, userJson } from './json.ts';
import { extractQuickActions } from './quick-actions.ts';
import { reviewRoutes } from './review.ts';

const MAX_BODY = 1_000_000;
const ACCESS_LEVELS = { maintain: 40, write: 30, read: 20, guest: 10, none: 0 };

type Params = Record<string, string>;

const ok = (body: unknown) => ({ status: 200, body });

function found<T>(value: T | undefined | false, what: string): T {
  if (!value) throw new Refusal(404, `404 ${what} Not Found`);
  return value;
}

export type Desk = ReturnType<typeof createDesk>;

/** What the routes share: finding things, checking access, and writing notes. */
function createDesk(world: World, echo: (happening: Happening) => void) {
  const botLevel = () => ACCESS_LEVELS[world.account(BOT_NAME).role];

  function requireDeveloper() {
    if (botLevel() < ACCESS_LEVELS.write) throw new Refusal(403, '403 Forbidden');
  }

  function projectAt({ project }: Params) {
    const repo = world.repos.find(({ id, path }) => project === String(id) || project === path);
    return found(repo && (repo.isPublic || botLevel() > 0) && repo, 'Project');
  }

  function subjectAt(params: Params) {
    const kind = { issues: 'issue', merge_requests: 'request' }[params.kind!];
    if (!kind) throw violation(404, 'Not Found: no such route');
    const { subjects } = projectAt(params);
    return found(
      subjects.find((each) => each.kind === kind && each.number === Number(params.iid)),
      'Noteable',
    );
  }

  /** Runs the quick actions in a new or edited note, and gives what is left. */
  function checkBody(body: unknown) {
    if (typeof body !== 'string' || !body.trim()) throw violation(400, 'body is missing');
    if (Buffer.byteLength(body) > MAX_BODY) throw violation(400, 'Note is too long');
    const { text, commands } = extractQuickActions(body);
    world.violations.push(...commands.map((command) => `Ran the quick action ${command}`));
    return { text, commands };
  }

  function create(call: Call, subject: Subject, place: Partial<Note>) {
    const { text, commands } = checkBody(call.json.body);
    if (!text.trim()) return { status: 202, body: { commands_changes: {}, summary: commands } };
    const note = world.addComment(subject, { author: BOT_NAME, body: text.trimEnd(), ...place });
    echo({ kind: 'comment', subject, note });
    return { status: 201, body: noteJson(world, subject, note) };
  }

  return { world, echo, botLevel, requireDeveloper, projectAt, subjectAt, checkBody, create };
}

/** The routes under `/api/v4`, for a caller whose token has been checked. */
export function gitlabRoutes(world: World, echo: (happening: Happening) => void, instance: Instance): Routes {
  const desk = createDesk(world, echo);
  const { botLevel, projectAt, subjectAt, create } = desk;
  const seesInternal = () => botLevel() >= ACCESS_LEVELS.read;
  const visibleNotes = ({ comments }: Subject) => comments.filter(({ internal }) => !internal || seesInternal());
  const accountWith = (id?: string) => world.accounts.find((account) => account.id === Number(id) && !account.deleted);
  const shown = new Set<Subject>();

  function profile(username: string) {
    const bot = Boolean(world.account(username).isBot);
    return { ...userJson(world, username), state: 'active', bot };
  }

  return {
    ...hookRoutes(desk, instance),
    ...reviewRoutes(desk),
    ...changeRoutes(desk),
    ...ciRoutes(desk),

    'GET /projects/:project': (_, params) => {
      const { id, path, isPublic, requiresPipeline } = projectAt(params);
      return ok({
        id,
        path_with_namespace: path,
        default_branch: 'main',
        visibility: isPublic ? 'public' : 'private',
        only_allow_merge_if_pipeline_succeeds: requiresPipeline,
      });
    },

    'GET /user': () =>
      ok({ ...profile(BOT_NAME), bot: true, commit_email: 'project_1_bot_7f3a@noreply.gitlab.invalid' }),
    'GET /users/:id': (_, { id }) => ok(profile(found(accountWith(id), 'User').username)),

    'GET /projects/:project/members/all/:id': (_, params) => {
      projectAt(params);
      const account = accountWith(params.id);
      if (!account || account.role === 'none') throw new Refusal(404, '404 Not found');
      return ok({ ...userJson(world, account.username), state: 'active', access_level: ACCESS_LEVELS[account.role] });
    },

    'GET /projects/:project/merge_requests/:iid': (_, params) => {
      const subject = subjectAt({ ...params, kind: 'merge_requests' });
      const latest = subject.repo.pipelines.findLast((each) => each.subject === subject && each.on !== 'tag');
      const head_pipeline = subject.pipeline ?? (latest ? pipelineJson(latest) : null);
      const { base, start, head } = versionsOf(subject)[0]!;
      const diff_refs = shown.has(subject) ? { base_sha: base, start_sha: start, head_sha: head } : null;
      shown.add(subject);
      return ok({ ...issuableJson(world, subject), diff_refs, head_pipeline });
    },

    'GET /projects/:project/:kind/:iid/discussions': (call, params) => {
      const subject = subjectAt(params);
      const assigned = { id: subject.id, author: 'maintainer', body: 'assigned to @developer', internal: false };
      const system = {
        ...noteJson(world, subject, { ...assigned, createdAt: '2020-01-01T00:00:00Z' } as Note),
        system: true,
      };
      const threads = new Map<string | undefined, object[]>([['0'.repeat(40), [system]]]);
      for (const note of visibleNotes(subject)) {
        threads.set(note.threadId, [...(threads.get(note.threadId) ?? []), noteJson(world, subject, note)]);
        if (!note.outdated) continue;
        const { by: author, at: createdAt } = note.outdated;
        const changed = { id: -note.id, author, createdAt, body: 'changed this line in version 2 of the diff' };
        threads.get(note.threadId)!.push({ ...noteJson(world, subject, changed as Note), system: true });
      }
      const discussions = [...threads].map(([id, notes]) => ({ id, individual_note: notes.length === 1, notes }));
      return page(call, world.url, discussions, 20);
    },

    // GitLab does not refuse `internal` from someone who may not set it: it posts the note for all to see.
    'POST /projects/:project/:kind/:iid/notes': (call, params) =>
      create(call, subjectAt(params), {
        threadId: newDiscussionId(),
        internal: call.json.internal === true && seesInternal(),
      }),

    'POST /projects/:project/:kind/:iid/discussions/:id/notes': (call, params) => {
      const subject = subjectAt(params);
      const first = visibleNotes(subject).find((note) => note.threadId === params.id);
      const { threadId, internal, inline, diff } = found(first, 'Discussion');
      return create(call, subject, { threadId, internal, inline, diff });
    },

    'POST /projects/:project/:kind/:iid/award_emoji': (call, params) => award(subjectAt(params), call.json.name),
    'POST /projects/:project/:kind/:iid/notes/:id/award_emoji': (call, params) => {
      const note = visibleNotes(subjectAt(params)).find(({ id }) => id === Number(params.id));
      return award(found(note, 'Note'), call.json.name);
    },
  };
}

function award({ reactions }: { reactions: string[] }, name = '') {
  if (!/^[a-z_0-9+-]+$/.test(name)) throw violation(404, '404 Award Emoji Name is not a valid emoji name');
  if (reactions.includes(name)) throw new Refusal(404, '404 Award Emoji Name has already been taken Not Found');
  reactions.push(name);
  return { status: 201, body: { id: nextId(), name } };
}
