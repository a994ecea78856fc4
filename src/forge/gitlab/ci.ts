import { z } from 'zod';
import { type Ci, type CiJob, type JobState, MAX_LOG_BYTES, NO_LOG, pipelineFrom, readLog } from '../ci.ts';
import { readEnd } from '../download.ts';
import { ignoring } from '../http.ts';
import { readAnswer } from '../payload.ts';
import { STATUS_NAME } from '../review.ts';
import type { Bound } from './context.ts';
import { showRequest } from './request.ts';

const STATES = new Map<string, JobState>([
  ['success', 'passed'],
  ['failed', 'failed'],
  ['canceled', 'cancelled'],
  ['canceling', 'cancelled'],
  ['skipped', 'skipped'],
  ['manual', 'waiting'],
]);

const text = z.string().nullish();
const pipeline = z.object({ id: z.number(), project_id: z.number(), sha: z.string(), status: z.string() });
const step = z.object({ id: z.number(), name: z.string(), status: z.string(), allow_failure: z.boolean().nullish() });
const bridges = z.array(step.extend({ downstream_pipeline: pipeline.nullish() }));
const statuses = z.array(step.extend({ pipeline_id: z.number().nullish(), target_url: text }));
const reasons = z.object({ failure_reason: text, yaml_errors: text });

type Pipeline = z.infer<typeof pipeline>;

function toJob(kind: string, { id, name, status, allow_failure }: z.infer<typeof step>, url?: string | null): CiJob {
  const state = STATES.get(status) ?? 'running';
  return { id: `${kind}-${id}`, name, state, ...(url && { url }), allowedToFail: Boolean(allow_failure) };
}

export function openCi({ api, openFile, repository, projectUrl, redact }: Bound): Ci {
  const projectId = repository.id;

  /** Its own jobs, those of its child pipelines, and the commit statuses that other services have added to it. */
  async function jobsOf({ id: pipelineId, sha, status }: Pipeline): Promise<CiJob[]> {
    const paged = { perPage: 100 };
    const [own, triggers, all] = await Promise.all([
      readAnswer(z.array(step), api.Jobs.all(projectId, { pipelineId, ...paged })),
      readAnswer(bridges, api.Jobs.allPipelineBridges(projectId, pipelineId, paged as object)),
      readAnswer(statuses, api.Commits.allStatuses(projectId, sha, { pipelineId, ...paged } as object)),
    ]);
    const known = new Set([...own, ...triggers].map(({ id }) => id));
    // While a manual job blocks the pipeline, the jobs after it stay `created`: they wait for the same person.
    for (const job of [...own, ...triggers]) if (status === 'manual' && job.status === 'created') job.status = status;
    const jobs = [
      ...own.toReversed().map((job) => toJob('job', job, `${projectUrl}/-/jobs/${job.id}`)),
      ...(await Promise.all(triggers.map(triggered))).flat(),
      ...all
        .filter(({ id, pipeline_id }) => pipeline_id === pipelineId && !known.has(id))
        .map((job) => toJob('status', job, job.target_url)),
    ];
    if (jobs.length > 0) return jobs.filter(({ name }) => name !== STATUS_NAME);
    // An invalid configuration fails a pipeline before it has any job.
    return [toJob('pipeline', { id: pipelineId, name: 'pipeline', status }, `${projectUrl}/-/pipelines/${pipelineId}`)];
  }

  /** Another project's pipeline is shown only as the job that triggered it. */
  async function triggered({ downstream_pipeline: child, ...bridge }: z.infer<typeof bridges>[0]): Promise<CiJob[]> {
    if (child?.project_id !== projectId) return [toJob('trigger', bridge)];
    return (await jobsOf(child)).map((job) => ({
      ...job,
      name: `${bridge.name} / ${job.name}`,
      allowedToFail: job.allowedToFail || Boolean(bridge.allow_failure),
    }));
  }

  async function ofCommit(commit: string): Promise<{ commit: string; found?: Pipeline }> {
    const listed = api.Pipelines.all(projectId, { sha: commit, perPage: 20, maxPages: 1 });
    const all = await readAnswer(z.array(pipeline.extend({ source: text })), listed);
    // Newest first. A commit status that found no pipeline to join has made an `external` one.
    return { commit, found: all.find(({ source }) => source !== 'external') ?? all[0] };
  }

  async function ofRequest(number: number): Promise<{ commit: string; found?: Pipeline }> {
    const { sha, head_pipeline: found } = await showRequest({ api, projectId, number });
    const commit = sha ?? '';
    // A fork's pipeline is in the fork, which this run may not read.
    if (found?.project_id !== projectId) return { commit };
    if (found.sha === commit) return { commit, found };
    // It ran on a merge of the head, or else on an earlier head.
    const shown = api.Commits.show(projectId, found.sha).catch(ignoring(404));
    const merge = await readAnswer(z.object({ parent_ids: z.array(z.string()) }).optional(), shown);
    return merge?.parent_ids.includes(commit) ? { commit, found } : { commit };
  }

  async function jobLog(id: number): Promise<string> {
    const file = await openFile(`projects/${projectId}/jobs/${id}/trace`).catch(ignoring(404));
    if (!file) return NO_LOG;
    return (await readEnd(file, MAX_LOG_BYTES)) || whyFailed(api.Jobs.show(projectId, id));
  }

  async function whyFailed(answer: Promise<unknown>): Promise<string> {
    const { failure_reason, yaml_errors } = await readAnswer(reasons, answer);
    const reason = yaml_errors ?? failure_reason;
    return reason ? `There is no log. GitLab's reason for the failure: ${reason}` : NO_LOG;
  }

  return {
    async status(of) {
      const { commit, found } = await ('commit' in of ? ofCommit(of.commit) : ofRequest(of.request));
      return pipelineFrom(commit, found ? await jobsOf(found) : []);
    },

    async log(jobId) {
      const readers = {
        job: jobLog,
        pipeline: (id: number) => whyFailed(api.Pipelines.show(projectId, id)),
        trigger: async () => 'This job only starts another pipeline, and has no log in this project.',
      };
      return redact(await readLog(jobId, readers));
    },
  };
}
