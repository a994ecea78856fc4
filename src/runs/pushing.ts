import { code, literal } from '../base/markdown.ts';
import { sentence } from '../base/text.ts';
import type { Delivery, Proposal } from '../store/triggers.ts';
import type { PushResult } from '../workspace/branches.ts';
import type { Desk } from './desk.ts';
import { link, requestText, untested } from './request-text.ts';

export interface Change {
  patch: Buffer;
  proposal: Proposal;
  isUnfinished: boolean;
}

/** `refusal` is Markdown. */
export interface Unpushed {
  refusal: string;
}

type Pushed = { outcome: 'pushed'; commit: string } | Exclude<PushResult, { outcome: 'pushed' }>;

/** Onto the branch that the run works on if it can, and otherwise into a new request. Never forced. */
export async function pushChange(desk: Desk, change: Change): Promise<Delivery | Unpushed> {
  const { job, request, own } = desk;
  const branch = await openBranch(desk);
  const tip = branch && (await tipOf(desk, branch));
  if (!branch || !tip) return openRequest(desk, change, own || !request ? desk.target : request.targetBranch);
  // Half a change does not belong on a person's branch.
  const isPersons = !own && job.subject?.authorId !== job.self.id;
  if (branch === job.event.repository.defaultBranch || (change.isUnfinished && isPersons))
    return openRequest(desk, change, branch);

  const result = await pushReplaying(desk, change, branch, tip);
  if (result.outcome === 'pushed') {
    const note = `Pushed ${result.commit.slice(0, 10)} to ${own ? link(own, desk) : code(branch)}.`;
    return {
      note: [note, untested(desk)].filter(Boolean).join(' '),
      url: own?.url,
      own: own && { branch, startedAt: own.startedAt, isUnfinished: own.isUnfinished },
    };
  }
  const aside = await openRequest(desk, change, branch);
  if ('refusal' in aside) return aside;
  const why =
    result.outcome === 'refused'
      ? `The push to ${code(branch)} was refused: ${literal(sentence(result.reason))}`
      : `Someone pushed to ${code(branch)} meanwhile, and the two changes conflict.`;
  return { ...aside, own: request && aside.own, note: `${why}\n\n${aside.note}` };
}

/** The branch of the request that the run works on, unless that has ended meanwhile or is a fork's. */
async function openBranch({ job: { forge }, request, own }: Desk): Promise<string | undefined> {
  if (own) return (await forge.requests.from(own.branch)) && own.branch;
  if (!request || request.fromFork) return undefined;
  return (await forge.branches(request.subject.number)).open ? request.sourceBranch : undefined;
}

async function openRequest(desk: Desk, change: Change, target: string): Promise<Delivery | Unpushed> {
  const { job, request, commit } = desk;
  const { proposal, isUnfinished } = change;
  const tip = await tipOf(desk, target);
  if (!tip) return { refusal: `The branch ${code(target)} is gone.` };
  // A new branch may hold no commit that its target lacks: not a fork's, nor one that was squashed or force-pushed away.
  const isAncestor = commit !== undefined && (await job.mirror.mergeBase(commit, tip)) === commit;
  const result = await pushReplaying(desk, change, proposal.branch, isAncestor ? commit : tip);
  if (result.outcome === 'refused') return { refusal: `The push was refused: ${literal(sentence(result.reason))}` };
  if (result.outcome === 'behind')
    return {
      refusal: `${code(target)} does not hold the commit that I worked on, and my change conflicts with what it holds.`,
    };

  const opened = await job.forge.requests.ensure({
    ...requestText(desk, proposal, isUnfinished),
    ...{ source: proposal.branch, target, draft: isUnfinished },
  });
  return {
    note: `${isUnfinished ? 'The changes so far are in the draft' : 'Opened'} ${link(opened, desk)}.`,
    url: opened.url,
    own: { branch: proposal.branch, isUnfinished, startedAt: request?.head },
  };
}

/** If the branch has moved, the change is replayed on it, once. */
async function pushReplaying(desk: Desk, change: Change, branch: string, parent: string): Promise<Pushed> {
  const first = await pushOn(desk, change, branch, parent);
  if (first.outcome !== 'behind') return first;
  const tip = await tipOf(desk, branch);
  return tip && tip !== parent ? pushOn(desk, change, branch, tip) : first;
}

/** As it is now. Pushed blind, a commit would bring back a deleted branch, or commits that someone has just removed. */
export async function tipOf({ job: { mirror, signal } }: Desk, branch: string): Promise<string | undefined> {
  const [tip] = await mirror.fetch([`refs/heads/${branch}`], { since: Date.now(), signal });
  return tip;
}

async function pushOn({ job }: Desk, { patch, proposal }: Change, branch: string, parent: string): Promise<Pushed> {
  const message = [proposal.subject, proposal.body].filter(Boolean).join('\n\n');
  const commit = await job.mirror.commit({ parent, patch, message, author: await job.platform.committer() });
  if (!commit) return { outcome: 'behind' };
  const result = await job.mirror.push(commit, branch, job);
  return result.outcome === 'pushed' ? { outcome: 'pushed', commit } : result;
}
