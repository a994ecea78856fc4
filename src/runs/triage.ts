import { UserError } from '../base/errors.ts';
import type { RepositoryConfig } from '../config/repository.ts';
import type { User } from '../forge/types.ts';
import { readReviewRequest } from '../review/tool.ts';
import type { Conclusion, Run } from '../store/runs.ts';
import type { Intent } from '../store/triggers.ts';
import type { FileSource } from '../workspace/types.ts';
import { mayTrigger } from './authorise.ts';
import { commandNames, type Invocation, readPrompt } from './commands.ts';
import { senderOf } from './intake.ts';
import { type Asked, intentOf, intentOfLabels } from './intent.ts';
import { mayInvokeBot, readInvocation } from './invocation.ts';
import { type Job, namesOf, trustedCommit } from './job.ts';
import { readConfig, readProject, resolveSkills } from './project.ts';
import { answerCommand, stopRuns } from './quick-answers.ts';
import { noticeFailure } from './watch.ts';

export type Triage =
  | { next: 'discard'; refusal?: string }
  | { next: 'converse'; intent: Intent }
  | { next: 'answer'; answer(): Promise<Conclusion> };

/** A failed fetch is tried again this often before anyone is told about it. */
const FETCH_RETRIES = 2;

const DISCARD: Triage = { next: 'discard' };

/** Decides whether a stored event is a run at all, and whether it can be answered at once. Throws when it cannot tell yet. */
export async function triage(job: Job): Promise<Triage> {
  const { event, mirror } = job;
  if (event.kind === 'pipeline') return noticeFailure(job, event).then(() => DISCARD);
  if (event.kind === 'request') {
    // An automatic review needs no person: only the repository's say-so.
    const { config } = await readConfig(mirror.files(await trustedCommit(job)));
    return config.review.auto ? { next: 'converse', intent: { kind: 'review', ...readReviewRequest('') } } : DISCARD;
  }
  if (event.kind !== 'prompt') return triagePerson(job);

  // A prompt's key was checked when it was accepted.
  if (asksToStop(job)) return stopping(job);
  const trusted = await readTrusted(job);
  return 'locked' in trusted ? failure(trusted.locked) : decide(job, trusted.files);
}

async function triagePerson(job: Job): Promise<Triage> {
  const { event, forge } = job;
  const sender = senderOf(event);
  if (!sender || sender.id === job.self.id) return DISCARD;
  if (event.kind === 'comment' && !mayInvokeBot(event.comment.body, namesOf(job))) return DISCARD;
  if (await stopsOwnRun(job, sender)) return stopping(job);

  const [canWrite, trusted] = await Promise.all([forge.canWrite(sender), readTrusted(job)]);
  const refuse = (why: string): Triage => ({ next: 'discard', refusal: `${sender.username} ${why}` });
  if ('locked' in trusted) {
    if (!canWrite || (event.kind === 'comment' && !invocationOf(job, commandNames([]))))
      return refuse(`cannot be authorised: ${trusted.locked}`);
    if (asksToStop(job)) return stopping(job);
    // Nothing runs. But a writer can put this right, and would otherwise face a bot that has gone silent.
    return failure(`Nobody can use the bot here until it can read who is allowed to. ${trusted.locked}`);
  }
  if (!(await mayTrigger(sender, trusted.config, async () => canWrite)))
    return refuse(trusted.config.allowed_usernames.length > 0 ? 'is not in allowed_usernames' : 'has no write access');
  // Only now is the comment parsed, since a stranger can write Markdown that takes long to parse.
  return decide(job, trusted.files);
}

/** Whoever started a run can stop it, even while git or the permission lookup is failing. */
async function stopsOwnRun(job: Job, sender: User): Promise<boolean> {
  const { event, run, services } = job;
  if (event.kind !== 'comment' || !/stop/i.test(event.comment.body)) return false;
  const runs = await services.store.runs.ofThread(run.thread);
  const isTheirs = ({ intent, finishedAt, trigger }: Run): boolean =>
    intent !== undefined && !finishedAt && senderOf(trigger)?.id === sender.id;
  return runs.some(isTheirs) && asksToStop(job);
}

function asksToStop(job: Job): boolean {
  const invocation = invocationOf(job, ['stop']);
  return invocation?.kind === 'command' && invocation.name === 'stop';
}

function invocationOf(job: Job, known: string[]): Invocation | undefined {
  const { event } = job;
  if (event.kind === 'comment') return readInvocation(event.comment.body, namesOf(job), known);
  return event.kind === 'prompt' ? readPrompt(event.prompt, known) : undefined;
}

async function decide(job: Job, files: FileSource): Promise<Triage> {
  const { event, subject } = job;
  const { settings } = job.services;
  const source = await readProject(files, settings);
  const { skills } = resolveSkills(source, { settings, choice: {} }).catalog;
  const invocation = invocationOf(job, commandNames(skills));
  const asked =
    event.kind === 'label' ? intentOfLabels(event.added) : invocation && intentOf(invocation, skills, subject);
  if (!asked) return DISCARD;

  const off = togglesFor(asked, job).find((toggle) => !source.config[toggle].enabled);
  if (off) return { next: 'discard', refusal: `.daiv.yml switches ${off} off` };
  if (asked.kind !== 'command') return { next: 'converse', intent: asked };
  return { next: 'answer', answer: () => answerCommand(asked.name, job, source, skills) };
}

function togglesFor(
  asked: Asked,
  { event, subject }: Job,
): ('slash_commands' | 'issue_addressing' | 'pull_request_assistant')[] {
  if (!subject) return [];
  if (asked.kind !== 'request') return ['slash_commands'];
  const workflow = subject.kind === 'issue' ? 'issue_addressing' : 'pull_request_assistant';
  return asked.skill && event.kind === 'comment' ? ['slash_commands', workflow] : [workflow];
}

async function readTrusted(job: Job): Promise<{ files: FileSource; config: RepositoryConfig } | { locked: string }> {
  try {
    const files = job.mirror.files(await trustedCommit(job));
    const { config, locked } = await readConfig(files);
    return locked ? { locked } : { files, config };
  } catch (error) {
    if (error instanceof UserError && job.run.retries >= FETCH_RETRIES) return { locked: error.message };
    throw error;
  }
}

function stopping(job: Job): Triage {
  return { next: 'answer', answer: () => stopRuns(job) };
}

function failure(reason: string): Triage {
  return { next: 'answer', answer: () => Promise.reject(new UserError(reason)) };
}
