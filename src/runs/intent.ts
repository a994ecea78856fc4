import type { Subject } from '../forge/types.ts';
import { readReviewRequest } from '../review/tool.ts';
import { isBuiltInReview, PLAN_SKILL, type Skill } from '../skills/catalog.ts';
import type { Intent } from '../store/triggers.ts';
import type { Invocation } from './commands.ts';
import { wantsNoPlan } from './labels.ts';

/** A command is answered at once. An intent takes its turn in the thread's conversation. */
export type Asked = Intent | { kind: 'command'; name: string };

/** What people say first, and which changes nothing. */
const COURTESIES = /^[\s,:]*(?:(?:please|yes|ok|okay|lgtm|looks good(?: to me)?|great|thanks)[\s,.!]+){0,4}/i;
/** A sentence that is a question approves nothing. */
const APPROVAL = /^\/?proceed(?![\w'’-]|(?:[^.!\n]|[.!]\S)*\?)/i;
const CONTINUATION = /^(?:\/?continue|try again)\b/i;

export function intentOf(invocation: Invocation, skills: Skill[], subject: Subject | undefined): Asked {
  if (invocation.kind === 'request') {
    const text = invocation.text.replace(COURTESIES, '');
    if (APPROVAL.test(text) && !invocation.isMidSentence) return { kind: 'request', stage: 'approve' };
    return { kind: 'request', continues: CONTINUATION.test(text) || undefined };
  }
  const { name, args } = invocation;
  const skill = skills.find((skill) => skill.name === name);
  if (!skill) return name === 'clear' ? { kind: 'clear' } : { kind: 'command', name };
  if (isBuiltInReview(skill))
    return subject?.kind === 'request' ? { kind: 'review', ...readReviewRequest(args) } : { kind: 'command', name };
  return { kind: 'request', skill: { name, args }, stage: name === PLAN_SKILL ? 'plan' : undefined };
}

/** Only the label just added counts: one that was there already may have come from someone who cannot approve. */
export function intentOfLabels(added: string[]): Intent {
  return wantsNoPlan(added)
    ? { kind: 'request', stage: 'approve' }
    : { kind: 'request', stage: 'plan', skill: { name: PLAN_SKILL, args: '' } };
}
