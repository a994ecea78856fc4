import { bullets, code, literal } from '../base/markdown.ts';
import { abridge } from '../base/text.ts';
import type { Skill } from '../skills/catalog.ts';

/** The commands that need no model. Every skill is a command too. */
export const COMMANDS = {
  agents: "Lists this repository's subagents and their models.",
  clear: 'Forgets the conversation so far.',
  help: 'Shows this list.',
  stop: 'Stops what is running or waiting in this conversation.',
};

/** The words that the bot asks for, which people also type with a slash. */
const REPLIES = ['proceed', 'continue'];

interface Command {
  name: string;
  args: string;
}

/** Any `/word` at the start of the text. A path such as `/etc/hosts` is not one. */
export function readCommand(text: string): Command | undefined {
  const [, name, args = ''] = /^\s*\/([a-z0-9][\w-]*)[.,:;!?]*(?:\s+(.*))?$/is.exec(text) ?? [];
  return name === undefined ? undefined : { name: name.toLowerCase(), args: args.trim() };
}

/** `text` is what follows the mention, less quotes and code. */
export type Invocation = ({ kind: 'command' } & Command) | { kind: 'request'; text: string; isMidSentence?: boolean };

/** For text that is all meant for the bot. An unknown `/word` is a slip only on its own: "/health returns 500" is a request. */
export function readPrompt(text: string, known: string[]): Invocation {
  const command = readCommand(text);
  const isCommand = command && (known.includes(command.name) || !(command.args || REPLIES.includes(command.name)));
  return isCommand ? { kind: 'command', ...command } : { kind: 'request', text };
}

export function commandNames(skills: Skill[]): string[] {
  return [...Object.keys(COMMANDS), ...skills.map(({ name }) => name)];
}

export function commandList(skills: Skill[], show: (text: string) => string = literal): string {
  const line = (name: string, does: string): string => `${code(`/${name}`)}: ${show(abridge(does, 140))}`;
  const origins = { 'built-in': '', operator: " (the operator's)", repository: " (this repository's)" };
  return bullets([
    ...Object.entries(COMMANDS).map(([name, does]) => line(name, does)),
    ...skills.map(({ name, description, source }) => line(name, description) + origins[source]),
  ]);
}

export function unknownCommand(name: string, list: string): string {
  return `There is no command ${code(`/${name}`)}. These exist:\n\n${list}`;
}
