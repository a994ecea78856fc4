import { type Call, page, Refusal, type Routes, violation } from '../http.ts';
import { DRAFT_MARK, openRequest } from '../request.ts';
import { matching, stateOf } from '../search.ts';
import { addLabels, BOT_NAME, type Subject } from '../world.ts';
import { issuableJson } from './json.ts';
import type { Desk } from './routes.ts';

const ok = (body: unknown) => ({ status: 200, body });

function checkTitle(title: unknown) {
  if (typeof title !== 'string' || !title.trim() || title.length > 255)
    throw violation(400, 'The title is blank or too long');
  return title;
}

/** Opening, finding and labelling merge requests and issues, and their uploads. */
export function changeRoutes({ world, echo, projectAt, subjectAt, requireDeveloper, checkBody }: Desk): Routes {
  function list(call: Call, params: Record<string, string>, kind: Subject['kind']) {
    const { state = 'all', source_branch, confidential, search = '' } = Object.fromEntries(call.query);
    const subjects = projectAt(params).subjects.filter(
      (each) =>
        each.kind === kind &&
        ['all', stateOf(each).replace('open', 'opened')].includes(state) &&
        (!source_branch || each.source?.branch === source_branch) &&
        (!confidential || String(each.confidential) === confidential),
    );
    const found = matching(subjects, search.split(' ')).map((each) => issuableJson(world, each));
    return page(call, world.url, found, 20);
  }

  return {
    'GET /projects/:project/issues': (call, params) => list(call, params, 'issue'),
    'GET /projects/:project/merge_requests': (call, params) => list(call, params, 'request'),
    'GET /projects/:project/issues/:iid': (_, params) =>
      ok(issuableJson(world, subjectAt({ ...params, kind: 'issues' }))),

    'POST /projects/:project/merge_requests': (call, params) => {
      const repo = projectAt(params);
      requireDeveloper();
      const { source_branch: branch, target_branch: target } = call.json;
      const title = checkTitle(call.json.title);
      for (const [field, name] of Object.entries({ source_branch: branch, target_branch: target })) {
        if (!repo.git.resolve(`refs/heads/${name}`) || (name === branch && repo.branchLag-- > 0)) {
          return { status: 400, body: { message: { [field]: ['does not exist'] } } };
        }
      }
      const other = repo.subjects.find(({ source }) => source?.branch === branch && !source!.fork && !source!.closed);
      if (other)
        throw new Refusal(409, `Another open merge request already exists for this source branch: !${other.number}`);
      const description = call.json.description ? checkBody(call.json.description).text : '';
      const subject = openRequest('gitlab', repo, {
        title,
        description,
        branch,
        target,
        draft: DRAFT_MARK.test(title),
      });
      echo({ kind: 'request', action: 'open', subject, by: BOT_NAME });
      return { status: 201, body: issuableJson(world, subject) };
    },

    'PUT /projects/:project/:kind/:iid': (call, params) => {
      const subject = subjectAt(params);
      requireDeveloper();
      const { title, description, add_labels, ...others } = call.json;
      if (Object.keys(others).length > 0) throw violation(400, `The bot changed ${Object.keys(others)}`);
      if (description !== undefined) subject.description = checkBody(description).text;
      if (add_labels && !Array.isArray(add_labels)) throw violation(400, 'add_labels is invalid');
      if (add_labels) addLabels(world, subject, add_labels, echo);
      if (title !== undefined) {
        subject.title = checkTitle(title);
        const leftDraft = subject.source!.draft && !DRAFT_MARK.test(title);
        subject.source!.draft = DRAFT_MARK.test(title);
        echo({ kind: 'request', action: 'update', subject, by: BOT_NAME, leftDraft });
      }
      return ok(issuableJson(world, subject));
    },

    'GET /projects/:project/labels': (call, params) =>
      page(
        call,
        world.url,
        projectAt(params).labels.map((name) => ({ name })),
        20,
      ),

    'GET /projects/:project/uploads/:secret/:name': (_, params) => {
      const bytes = projectAt(params).uploads.get(`${params.secret}/${params.name}`);
      if (!bytes) throw new Refusal(404, '404 Not found');
      return world.storage.redirectTo(bytes);
    },
  };
}
