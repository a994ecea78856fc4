import { type Call, page, Refusal, type Routes } from '../http.ts';
import type { Job, Pipeline } from '../world.ts';
import type { Desk } from './routes.ts';

const STATUSES = { passed: 'success', failed: 'failed', cancelled: 'canceled', running: 'running' };

export const jobJson = ({ id, name, state, allowedToFail }: Job) => ({
  id,
  name,
  status: STATUSES[state],
  allow_failure: allowedToFail,
});

export function pipelineJson({ id, sha, on, via, state, subject }: Pipeline) {
  const { branch, ref } = subject.source!;
  return {
    id,
    project_id: subject.repo.id,
    sha,
    ref: { tag: 'v1.0', branch, request: ref, merge: ref.replace(/head$/, 'merge') }[on],
    status: STATUSES[state],
    source: via === 'status' ? 'external' : on === 'request' || on === 'merge' ? 'merge_request_event' : 'push',
  };
}

/** Lists leave these fields out. */
export const pipelineDetails = (pipeline: Pipeline) => ({
  ...pipelineJson(pipeline),
  tag: pipeline.on === 'tag',
  yaml_errors: pipeline.error ?? null,
});

/** A pipeline `via` a child has one trigger job, and the child has this much added to its id. */
const CHILD = 5_000_000;

export function ciRoutes({ world, projectAt }: Desk): Routes {
  const list = (call: Call, items: unknown[]) => page(call, world.url, items, 20);

  function pipelineAt(params: Record<string, string>) {
    const pipeline = projectAt(params).pipelines.find(({ id }) => id === Number(params.id) % CHILD);
    if (!pipeline) throw new Refusal(404, '404 Not found');
    return { pipeline, triggers: pipeline.via === 'child' && Number(params.id) < CHILD };
  }

  function jobAt(params: Record<string, string>) {
    const jobs = projectAt(params).pipelines.flatMap((pipeline) => pipeline.jobs);
    const job = jobs.find(({ id }) => id === Number(params.id));
    if (!job) throw new Refusal(404, '404 Not found');
    return job;
  }

  return {
    'GET /projects/:project/pipelines': (call, params) => {
      const pipelines = projectAt(params).pipelines.filter(({ sha }) => sha === call.query.get('sha'));
      return list(call, pipelines.toReversed().map(pipelineJson));
    },
    'GET /projects/:project/pipelines/:id': (_, params) => ({
      status: 200,
      body: pipelineDetails(pipelineAt(params).pipeline),
    }),

    'GET /projects/:project/pipelines/:id/jobs': (call, params) => {
      const { pipeline, triggers } = pipelineAt(params);
      return list(call, triggers || pipeline.via === 'status' ? [] : pipeline.jobs.toReversed().map(jobJson));
    },

    'GET /projects/:project/pipelines/:id/bridges': (call, params) => {
      const { pipeline, triggers } = pipelineAt(params);
      const child = { ...pipelineJson(pipeline), id: pipeline.id + CHILD };
      return list(
        call,
        triggers ? [{ id: 1, name: pipeline.name, status: child.status, downstream_pipeline: child }] : [],
      );
    },

    // Jobs are statuses too. The bot's own joins the commit's newest pipeline.
    'GET /projects/:project/repository/commits/:sha/statuses': (call, params) => {
      const { pipelines, statuses } = projectAt(params);
      const ofCommit = pipelines.filter(({ sha }) => sha === params.sha);
      return list(call, [
        ...ofCommit.flatMap(({ id, via, jobs }) =>
          jobs.map((job) => ({ ...jobJson(job), pipeline_id: via === 'child' ? id + CHILD : id })),
        ),
        ...statuses
          .filter(({ sha }) => sha === params.sha)
          .map(({ id, name, state }) => ({ id, name, status: state, pipeline_id: ofCommit.at(-1)?.id })),
      ]);
    },

    'GET /projects/:project/repository/commits/:sha': (_, params) => {
      const { git } = projectAt(params);
      if (!git.has(params.sha!)) throw new Refusal(404, '404 Commit Not Found');
      return {
        status: 200,
        body: { id: params.sha, parent_ids: git.run(['rev-parse', `${params.sha}^@`]).split('\n') },
      };
    },

    'GET /projects/:project/jobs/:id': (_, params) => {
      const job = jobAt(params);
      return {
        status: 200,
        body: { ...jobJson(job), failure_reason: job.log ? 'script_failure' : 'stuck_or_timeout_failure' },
      };
    },
    'GET /projects/:project/jobs/:id/trace': (_, params) => ({
      status: 200,
      headers: { 'content-type': 'text/plain' },
      body: Buffer.from(jobAt(params).log),
    }),
  };
}
