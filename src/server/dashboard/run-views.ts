import { abridge } from '../../base/text.ts';
import type { Repository, Subject } from '../../forge/types.ts';
import { senderOf } from '../../runs/intake.ts';
import { promptThread } from '../../runs/prompts.ts';
import type { ListedRun } from '../../store/run-list.ts';
import type { Run } from '../../store/runs.ts';
import type { Trigger } from '../../store/triggers.ts';
import { derivedId } from '../derived-id.ts';
import type { Context } from './http.ts';
import type { RunRow, RunView } from './views.ts';

/** The runs list tells a chat by this start of its thread. */
export const CHAT_PREFIX = 'chat/';

export const TITLE_CHARS = 160;

const VIA = { api: 'API', mcp: 'MCP', chat: 'Chat' };
const CAUSES = { comment: 'Comment', label: 'Label', request: 'Push', pipeline: 'CI', failure: 'CI' };

export async function runRow(run: ListedRun, context: Context): Promise<RunRow> {
  const { id, seq, status, stoppedBy, createdAt, startedAt, finishedAt, spending, trigger, thread } = run;
  const chats = promptThread(CHAT_PREFIX);
  const retry = mayRetry(run) ? await context.store.runs.get(retryOf(run).id) : undefined;
  return {
    ...{ id, seq, status, stoppedBy, createdAt, startedAt, finishedAt, spending },
    // Redacted before it is cut, since half a secret is not recognised.
    title: abridge(context.redact(titleOf(run)), TITLE_CHARS),
    cause: trigger.kind === 'prompt' ? VIA[trigger.via] : CAUSES[trigger.kind],
    by: trigger.kind === 'prompt' ? trigger.by : senderOf(trigger)?.username,
    repository: trigger.repository.path,
    subject: 'subject' in trigger ? subjectView(trigger.repository, trigger.subject, context) : undefined,
    chat: thread.startsWith(chats) ? thread.slice(chats.length) : undefined,
    requestUrl: run.conclusion?.delivery?.url,
    mayRetry: mayRetry(run) && !retry,
    retriedAs: retry?.id,
  };
}

export async function runView(run: Run, context: Context): Promise<RunView> {
  const { trigger, intent, conclusion } = run;
  const role = roleOf(run);
  return {
    ...(await runRow(run, context)),
    role,
    prompt: role === 'message' ? typedIn(trigger) : undefined,
    choice: trigger.kind === 'prompt' ? trigger.choice : undefined,
    answer: conclusion && { text: conclusion.text, folds: conclusion.folds },
    holds: conclusion?.delivery || intent?.kind === 'clear' ? conclusion?.delivery?.held === true : undefined,
  };
}

export function mayRetry(run: Run): boolean {
  return (run.status === 'failed' || run.status === 'stopped') && roleOf(run) !== 'task';
}

/** What names a run's one retry. */
export function retryOf({ id }: Run): { id: string; eventKey: string } {
  const eventKey = `retry/${id}`;
  return { id: derivedId(eventKey), eventKey };
}

function roleOf({ intent, root, startedAt }: Run): RunView['role'] {
  if (root) return startedAt === undefined ? 'task' : 'result';
  return intent?.kind === 'publish' ? 'publish' : 'message';
}

function typedIn(trigger: Trigger): string | undefined {
  if (trigger.kind === 'prompt') return trigger.prompt;
  return trigger.kind === 'comment' ? trigger.comment.body : undefined;
}

function titleOf({ trigger, intent }: Run): string {
  if (intent?.kind === 'publish') return 'Open a request with the changes';
  if (intent?.kind === 'task' || intent?.kind === 'result') return `Result from ${intent.agent}`;
  if (trigger.kind === 'label') return `Labelled ${trigger.added.join(', ')}`;
  if (trigger.kind === 'request') return `Review ${trigger.head.slice(0, 7)}`;
  return 'commit' in trigger ? `CI failed at ${trigger.commit.slice(0, 7)}` : (typedIn(trigger) ?? '');
}

function subjectView(
  { platform, path }: Repository,
  { kind, number, title }: Subject,
  { site }: Context,
): RunRow['subject'] {
  const pages =
    platform === 'github' ? { issue: 'issues', request: 'pull' } : { issue: '-/issues', request: '-/merge_requests' };
  const home = site.server[platform]?.url;
  return {
    label: `${platform === 'gitlab' && kind === 'request' ? '!' : '#'}${number}`,
    title,
    url: home && `${home}/${path}/${pages[kind]}/${number}`,
  };
}

/** Only with both platforms on can a path be ambiguous. */
export function repositoryName({ platform, path }: Repository, { forges }: Context): string {
  return Object.keys(forges).length > 1 ? `${platform}:${path}` : path;
}
