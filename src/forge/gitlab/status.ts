import { z } from 'zod';
import { UserError } from '../../base/errors.ts';
import { hasStatus, retrying } from '../http.ts';
import { readAnswer } from '../payload.ts';
import { type ReviewStatus, STATUS_NAME } from '../review.ts';
import { type MergeRequest, type RequestAccess, showRequest } from './request.ts';

// On GitLab a commit status is a job in a pipeline, and the pipeline decides whether the request may merge.

/** A running job would hold the pipeline up, and a cancelled one would cancel it: only verdicts are posted. */
const STATES: Partial<Record<ReviewStatus['state'], 'success' | 'failed'>> = {
  clean: 'success',
  findings: 'success',
  failed: 'failed',
};

/** Another update of the commit's statuses holds the lock. */
const BUSY = 409;

const project = z.object({ only_allow_merge_if_pipeline_succeeds: z.boolean().nullish() });

/** The description has already been through the outbound filter. */
export async function setStatus(access: RequestAccess, commit: string, status: ReviewStatus): Promise<void> {
  const { api, projectId, number } = access;
  const state = STATES[status.state];
  if (!state) return;
  const request = await showRequest(access);
  if (request.sha !== commit) return;

  const pipeline = pipelineOf(request, number);
  // A fork's pipeline is not ours to add to, and its branch may have the name of one of ours.
  if ((pipeline?.project_id ?? request.source_project_id) !== projectId) return;
  // Where no other job runs, ours alone would make the pipeline green and the request mergeable.
  if (state === 'success' && (!pipeline || pipeline.status === 'skipped')) {
    const settings = await readAnswer(project, api.Projects.show(projectId));
    if (settings.only_allow_merge_if_pipeline_succeeds) return;
  }

  // Unless commit, ref and id all match, GitLab starts another pipeline and shows that in place of the request's own.
  const { sha, ref, id: pipelineId } = pipeline ?? { sha: commit, ref: request.source_branch };
  const fields = { name: STATUS_NAME, ref, pipelineId, description: status.description, targetUrl: status.url };
  await retrying(() => api.Commits.editStatus(projectId, sha, state, fields), [BUSY]).catch((error: unknown) => {
    // Such a pipeline takes no job, and has failed whatever the review says.
    if (hasStatus(error, 400) && /configuration errors/i.test(error.detail)) return;
    if (!hasStatus(error, 403)) throw error;
    throw new UserError(
      `GitLab refused a status on ${request.source_branch}. The bot needs the Developer role and, if that branch is protected, the right to merge into it.`,
    );
  });
}

/** The pipeline of the request's head. A merged results pipeline runs on a merge commit of its own. */
function pipelineOf({ head_pipeline: pipeline, sha }: MergeRequest, number: number): MergeRequest['head_pipeline'] {
  return pipeline?.sha === sha || pipeline?.ref === `refs/merge-requests/${number}/merge` ? pipeline : undefined;
}
