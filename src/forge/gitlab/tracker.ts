import { z } from 'zod';
import { retrying } from '../http.ts';
import { readAnswer } from '../payload.ts';
import type { TrackedItem, Tracker } from '../tracker.ts';
import type { Subject } from '../types.ts';
import { nullIfGone } from './client.ts';
import type { Bound } from './context.ts';
import { issuable, subjectOf } from './shapes.ts';

const item = issuable.extend({ draft: z.boolean().nullish(), updated_at: z.coerce.date() });

function tracked(kind: Subject['kind'], json: z.infer<typeof item>): TrackedItem {
  const { author, state, draft } = json;
  const open = draft ? 'draft' : 'open';
  return { subject: subjectOf(kind, json), author, state: state === 'closed' || state === 'merged' ? state : open };
}

export function openTracker({ api, repository }: Bound): Tracker {
  const projectId = repository.id;
  const resources = { issue: api.Issues, request: api.MergeRequests };

  return {
    async show(kind, number) {
      const shown =
        kind === 'issue' ? api.Issues.show(number, { projectId }) : api.MergeRequests.show(projectId, number);
      const found = await readAnswer(item.nullable(), shown.catch(nullIfGone));
      return found ? tracked(kind, found) : undefined;
    },

    async search({ kind, text, state, limit }) {
      const closed = kind === 'issue' ? ['closed'] : ['closed', 'merged'];
      const states = state === 'closed' ? closed : [state ? 'opened' : 'all'];
      const filter = { projectId, search: text, orderBy: 'updated_at', perPage: limit, maxPages: 1 };
      const list = (state: string): Promise<unknown> =>
        kind === 'issue'
          ? api.Issues.all({ ...filter, state, confidential: false } as object)
          : api.MergeRequests.all({ ...filter, state } as object);
      const lists = await Promise.all(states.map((each) => readAnswer(z.array(item), list(each))));
      return lists
        .flat()
        .filter(({ confidential }) => !confidential)
        .sort((a, b) => b.updated_at.getTime() - a.updated_at.getTime())
        .slice(0, limit)
        .map((json) => tracked(kind, json));
    },

    async labels() {
      const label = z.object({ name: z.string(), archived: z.boolean().nullish() });
      const all = await readAnswer(z.array(label), api.ProjectLabels.all(projectId, { perPage: 100 }));
      return all.filter(({ archived }) => !archived).map(({ name }) => name);
    },

    async addLabels({ kind, number }, addLabels) {
      await retrying<unknown>(() => resources[kind].edit(projectId, number, { addLabels } as object));
    },
  };
}
