import { randomBytes } from 'node:crypto';
import type { Diagnosis } from '../../base/diagnosis.ts';
import { UserError } from '../../base/errors.ts';
import type { Log } from '../../base/log.ts';
import { webAddress } from '../../config/fields.ts';
import { variable } from '../../config/variables.ts';
import { WEBHOOK_PATH } from '../../server/webhooks.ts';
import { chooseMainModel } from '../../subagents/main-model.ts';
import { withRunnableAdvice } from '../advice.ts';
import type { Environment, GlobalOptions } from '../environment.ts';
import { printResult } from '../terminal.ts';
import type { Dialogue } from './dialogue.ts';
import { saveValues, type Values } from './env-file.ts';

export interface SetupOptions extends GlobalOptions {
  url?: string;
}

export interface Setup extends Environment {
  dialogue: Dialogue;
  log: Log;
}

/** Where the platform reaches the bot. People also give the webhook's whole address. */
export async function botAddress({ variables, dialogue }: Setup, { url }: SetupOptions): Promise<string> {
  const given =
    url ??
    variable(variables, 'DAIV_EXTERNAL_URL', webAddress) ??
    (await dialogue.ask('At which address will the platform reach the bot, such as https://bot.example.com?'));
  const { data, error } = webAddress.safeParse(given);
  if (error) throw new UserError(`The bot's address is needed: ${error.issues[0]?.message}. --url gives it too.`);
  return data.replace(new RegExp(`${WEBHOOK_PATH}/\\w+$`), '');
}

/** Refuses what the bot would never read, since the environment wins over the file. */
export function save({ envFile }: Setup, values: Values): void {
  const isHidden = ([name, value]: [string, string]): boolean =>
    Boolean(process.env[name]) && process.env[name]?.trim().replace(/\/+$/, '') !== value;
  const [hidden] = Object.entries(values).find(isHidden) ?? [];
  if (hidden)
    throw new UserError(`${hidden} has another value in the environment, which wins over ${envFile}. Unset it.`);
  saveValues(envFile, values);
}

export const newSecret = (): string => randomBytes(32).toString('hex');

/** Gives the exit code. */
export function report(diagnoses: Diagnosis[]): number {
  const prefixes = { ok: '', warning: 'Warning: ', failed: 'Failed: ' };
  for (const { status, message } of diagnoses) printResult(prefixes[status] + withRunnableAdvice(message));
  return diagnoses.some(({ status }) => status === 'failed') ? 1 : 0;
}

export function printNextSteps({ settings, envFile }: Setup, first: string[] = []): void {
  const { unusable } = chooseMainModel(settings, {}, {});
  const steps = [
    ...first,
    ...(unusable ? [`${unusable} Keys go in ${envFile}.`] : []),
    'Start or restart the bot: "daiv serve".',
    'Comment /agents on an issue. If nothing answers, run "daiv doctor".',
  ];
  printResult(`\nNext:\n${steps.map((step, index) => `${index + 1}. ${withRunnableAdvice(step)}`).join('\n')}`);
}
