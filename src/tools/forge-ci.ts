import { z } from 'zod';
import { defineTool, type Tool } from '../agent/tool.ts';
import { abridge, tagged } from '../base/text.ts';
import type { CiJob, JobState } from '../forge/ci.ts';
import { failingPart } from '../forge/job-log.ts';
import { visibleText } from '../forge/prose.ts';
import type { ForgeScope } from './forge.ts';

const LIMITS = { jobs: 60, nameChars: 150, logChars: 12_000, longLogChars: 50_000 };
const ORDER: JobState[] = ['failed', 'running', 'cancelled', 'waiting', 'passed', 'skipped'];

function jobLine({ id, name, state, allowedToFail }: CiJob): string {
  const allowed = allowedToFail && state === 'failed' ? ' (allowed)' : '';
  return `${id} ${state}${allowed}: ${abridge(visibleText(name), LIMITS.nameChars)}`;
}

export function pipelineTool({ forge, place }: ForgeScope): Tool {
  const own = place?.subject.kind === 'request' ? place.subject.number : undefined;
  return defineTool({
    name: 'forge_pipeline',
    description: "CI status and jobs of a request (default: this run's) or of a full commit SHA.",
    input: z.object({ request: z.int().min(1).optional(), commit: z.string().optional() }),
    async run({ request = own, commit }) {
      const of = commit ? { commit } : request && { request };
      if (!of || (commit && !/^(?:[\da-f]{40}|[\da-f]{64})$/.test(commit))) {
        throw new Error("Give a request's number, or a commit's full SHA.");
      }
      const { commit: head, state, jobs } = await forge.ci.status(of);
      if (jobs.length === 0) return `No CI has run on ${head}.`;
      const lines = jobs.toSorted((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state)).map(jobLine);
      if (lines.length > LIMITS.jobs)
        lines.splice(LIMITS.jobs, lines.length, `[Cut: ${LIMITS.jobs} of ${jobs.length} jobs.]`);
      return tagged('pipeline', { commit: head, state }, lines.join('\n'));
    },
  });
}

export function jobLogTool({ forge }: ForgeScope): Tool {
  return defineTool({
    name: 'forge_job_log',
    description: "The failing part of a CI job's log, by its id from forge_pipeline. long shows more.",
    input: z.object({ job: z.string(), long: z.boolean().optional() }),
    async run({ job, long }) {
      const part = failingPart(await forge.ci.log(job), long ? LIMITS.longLogChars : LIMITS.logChars);
      // Whoever wrote the code that ran wrote its output.
      return tagged('log', { job, trust: 'untrusted' }, part);
    },
  });
}
