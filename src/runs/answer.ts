import { MAIN_SESSION, type Outcome } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import type { Summaries } from '../agent/subsessions.ts';
import { bullets, code, literal } from '../base/markdown.ts';
import { plural } from '../base/text.ts';
import type { Conclusion } from '../store/runs.ts';
import type { Intent } from '../store/triggers.ts';
import { awaitsApproval, howToApprove, objectionTo } from './approval.ts';
import { brief } from './briefing.ts';
import type { Desk } from './desk.ts';
import { detaching } from './external.ts';
import { failureText } from './failure.ts';
import { isInternal } from './intake.ts';
import { addressed, type Job } from './job.ts';
import { mainAgent } from './main-agent.ts';
import { platformTools } from './platform-tools.ts';
import { delegationLines } from './progress.ts';
import { logProblems, resolveProject } from './project.ts';
import { deliver, saveWork } from './publish.ts';
import { reviewTool } from './reviewing.ts';
import { type Access, openToolbox } from './toolbox.ts';

/** Runs the main agent, and delivers what it changed. */
export async function answer(desk: Desk, asked: Intent): Promise<Conclusion> {
  const { job } = desk;
  const { runs } = job.services.store;
  const objection = asked.kind === 'request' && asked.stage === 'approve' ? await objectionTo(desk) : undefined;
  const intent = objection ? (objection.instead ?? { kind: 'request' }) : asked;
  if (objection) await runs.amend(job.run, intent);
  if (objection && !objection.instead) return { status: 'successful', text: objection.notice };

  // Failed CI is the bot's to fix, whatever else is being planned on its request.
  const isPlanning = job.event.kind !== 'failure' && awaitsApproval([...desk.turns, { intent }]);
  // What an internal note asks must not show in a commit, which the whole repository can read.
  const access = isPlanning || isInternal(job.event) ? 'read-only' : 'read-write';
  const outcome = await runMainAgent(desk, intent, { access, isPlanning });
  if (outcome.status === 'cancelled') throw job.signal.reason;
  await desk.tree;

  const { status, text } = conclude(outcome, job);
  const { delivery, folds = [], hasFailed } = (access === 'read-write' && (await deliver(desk, outcome))) || {};
  const hasPlan = isPlanning && status === 'successful';
  if (hasPlan && intent.kind === 'request') await runs.amend(job.run, { ...intent, plannedAt: Date.now() });
  return {
    status: hasFailed ? 'failed' : status,
    text: [objection?.notice, text, delivery?.note, hasPlan && howToApprove(job)].filter(Boolean).join('\n\n'),
    folds: [...folds, ...receipt(desk.activity.sessions)],
    delivery,
  };
}

async function runMainAgent(
  desk: Desk,
  intent: Intent,
  stance: { access: Access; isPlanning: boolean },
): Promise<Outcome> {
  const { job, run, request, source } = desk;
  const { services, event, signal } = job;
  const { settings } = services;
  const { access, isPlanning } = stance;
  const earlier = desk.earlier.filter(({ session }) => session === MAIN_SESSION);
  const wanted = intent.kind === 'request' ? intent.skill : undefined;
  const skill = desk.project.skills.find(({ name }) => name === wanted?.name);

  const history = await services.store.events.transcript(job.run.thread);
  const opening = openToolbox(services, {
    ...{ settings, access, root: desk.root, repository: event.repository, signal },
    platform: platformTools(job, source.config),
    onWritten: () => saveWork(desk).then(() => {}),
  });
  try {
    const [toolbox, prompt] = await Promise.all([
      opening,
      earlier.find((event) => event.type === 'prompt')?.message ?? brief(desk, { intent, skill, isPlanning, history }),
    ]);
    const project = resolveProject(source, { settings, choice: job.choice, ...toolbox.offer });
    logProblems(project, job.log);
    const agent = mainAgent(
      {
        ...{ project, settings, skill, tools: toolbox.tools, root: desk.root, perform: detaching(desk) },
        ownTools: request && !isPlanning ? [reviewTool(desk, request)] : [],
        situation: situation(job, access),
      },
      run,
    );
    return await runAgent(agent, { session: MAIN_SESSION, history, prompt, choice: skill?.choice, earlier }, run);
  } finally {
    await (await opening.catch(() => undefined))?.close();
  }
}

function situation({ self, event, place, services }: Job, access: Access): string {
  const platform = event.repository.platform === 'github' ? 'GitHub' : 'GitLab';
  const where = place
    ? `You are @${self.username} on ${platform}, and your final message is posted as a comment.`
    : `The repository is on ${platform}, and your final message goes to whoever sent the prompt.`;
  if (access === 'read-only') return `${where} You can read the repository but not change it or run it.`;
  const checking = services.sandbox ? 'Run the relevant tests on what you change.' : 'You cannot run anything.';
  return `${where} Change files only when a change is wanted. The host commits and pushes whatever you leave changed, and reports that itself. ${checking}`;
}

function conclude(outcome: Exclude<Outcome, { status: 'cancelled' }>, job: Job): Conclusion {
  switch (outcome.status) {
    case 'answered':
      return { status: 'successful', text: outcome.text };
    case 'stopped': {
      const notice = `**Stopped early:** ${literal(outcome.reason)}. The work so far is kept: ${addressed(job, 'continue')} to go on.`;
      return { status: 'stopped', text: [notice, outcome.text].filter(Boolean).join('\n\n') };
    }
    case 'failed':
      job.log.error(outcome.reason);
      return { status: 'failed', text: failureText(outcome.reason, job) };
  }
}

/** One line for each delegation and each model that was given up on. A plain answer has none. */
function receipt(sessions: Summaries): NonNullable<Conclusion['folds']> {
  const delegations = delegationLines(sessions);
  const failovers = [...new Map([...sessions.values()].flatMap((session) => [...session.failovers]))].map(
    ([model, reason]) => `${code(model)}: ${literal(reason)}`,
  );
  return [
    { summary: plural(delegations.length, 'delegation'), text: bullets(delegations) },
    { summary: `${plural(failovers.length, 'model')} could not answer`, text: bullets(failovers) },
  ].filter(({ text }) => text);
}
