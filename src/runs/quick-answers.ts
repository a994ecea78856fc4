import { messageOf, UserError } from '../base/errors.ts';
import { code, literal } from '../base/markdown.ts';
import { plural } from '../base/text.ts';
import type { Skill } from '../skills/catalog.ts';
import type { Conclusion, Run } from '../store/runs.ts';
import { commandList, readCommand, unknownCommand } from './commands.ts';
import { senderOf } from './intake.ts';
import { mayInvokeBot } from './invocation.ts';
import { type Job, namesOf } from './job.ts';
import { platformTools } from './platform-tools.ts';
import { previewRequest } from './preview.ts';
import { logProblems, type ProjectFiles, resolveProject } from './project.ts';
import { fetchRequest } from './request.ts';
import { rosterComment } from './roster-view.ts';
import { openToolbox } from './toolbox.ts';

// The commands that need no model and no work tree, and never wait behind an agent.

export async function answerCommand(
  name: string,
  job: Job,
  source: ProjectFiles,
  skills: Skill[],
): Promise<Conclusion> {
  const say = (text: string): Conclusion => ({ status: 'successful', text });
  switch (name) {
    case 'agents':
      return { status: 'successful', ...(await listAgents(job, source)) };
    case 'stop':
      return stopRuns(job);
    case 'code-review':
      return say('There is no change to review here. Comment `/code-review` on a pull or merge request.');
    case 'help':
      return say(helpText(job, source, skills));
    default:
      return say(unknownCommand(name, commandList(skills)));
  }
}

function helpText({ place, subject, services }: Job, { config }: ProjectFiles, skills: Skill[]): string {
  const mention = `@${services.mention}`;
  const start = place
    ? `Mention ${code(mention)} with a question or a task, or start a comment`
    : 'Ask anything, or start';
  const commands = `${start} with a command:\n\n${commandList(skills)}`;
  if (subject?.kind !== 'issue' || !config.issue_addressing.enabled) return commands;
  return `${commands}\n\nThe label \`daiv\` asks for a plan, and ${code(`${mention} proceed`)} approves it. \`daiv-auto\` skips the plan.`;
}

async function listAgents(job: Job, source: ProjectFiles): Promise<Pick<Conclusion, 'text' | 'folds'>> {
  const { services, subject, event, signal } = job;
  const { settings } = services;
  const toolbox = await openToolbox(services, {
    ...{ settings, access: 'read-write', root: Promise.resolve('.'), repository: event.repository, signal },
    platform: platformTools(job, source.config),
  });
  await toolbox.close();
  const options = { settings, choice: job.choice, ...toolbox.offer };
  const project = resolveProject(source, options);
  logProblems(project, job.log);
  if (subject?.kind !== 'request') return rosterComment(project);
  try {
    const request = await fetchRequest(job.forge, job.mirror, subject, job);
    return rosterComment(project, await previewRequest(job.mirror, request, project, options));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const view = rosterComment(project);
    return { ...view, text: `${view.text}\n\nThis request's own files were not checked. ${literal(messageOf(error))}` };
  }
}

export async function stopRuns(job: Job): Promise<Conclusion> {
  const { services, run, event } = job;
  const by = event.kind === 'prompt' ? event.by : (senderOf(event)?.username ?? '');
  const count = (await services.store.runs.stopEarlier(run, by)).filter((run) => isWork(run, job)).length;
  return { status: 'successful', text: count > 0 ? `Stopping ${plural(count, 'run')}.` : 'Nothing is running here.' };
}

/** For a run that is still in triage, this is a guess. */
function isWork({ intent, trigger }: Run, job: Job): boolean {
  if (intent) return intent.kind !== 'clear';
  if (trigger.kind !== 'comment') return trigger.kind === 'label' || trigger.kind === 'prompt';
  const { author, body } = trigger.comment;
  return author?.id !== job.self.id && !readCommand(body) && mayInvokeBot(body, namesOf(job));
}
