import { parse } from 'shell-quote';
import { codeIn } from '../config/interpreters.ts';

const TOKEN = /\bPROMPT\b/g;
const CLOSED_QUOTES = /^(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*$/s;
/** Stands in for `$` while the line is split, so that no variable is expanded. No argument can hold it. */
const DOLLAR = '\0';

export interface Template {
  program: string;
  args: string[];
}

/** Splits a command line as a shell would, and does nothing else that a shell does. A problem continues "The line …". */
export function parseTemplate(line: string): Template | { problem: string } {
  if (!CLOSED_QUOTES.test(line)) return { problem: 'has a quote that is never closed, or ends in a backslash' };
  const words: string[] = [];
  for (const entry of parse(line.replaceAll('$', DOLLAR))) {
    if (typeof entry !== 'string' && !('pattern' in entry)) {
      const fix = 'quote it if it is text, or put the line in a script and pass PROMPT to that';
      return { problem: `runs without a shell, so "${'op' in entry ? entry.op : '#'}" would not work; ${fix}` };
    }
    words.push((typeof entry === 'string' ? entry : entry.pattern).replaceAll(DOLLAR, '$'));
  }
  const [program, ...args] = words;
  if (!program || program.match(TOKEN)) return { problem: 'must start with the program to run' };
  if (/^\w+=/.test(program)) return { problem: 'runs without a shell; to set a variable, start it with "env"' };
  const risk = codeIn(words).find(({ code }) => code.some((word) => word.match(TOKEN)));
  if (risk) return { problem: `would have ${risk.program} run the task as code; ${risk.fix}` };
  if (args.some((arg) => arg.match(TOKEN))) return { program, args };
  return { problem: 'needs the word PROMPT where the task goes, as in "codex exec -- PROMPT"' };
}

export function fillTemplate({ args }: Template, prompt: string): string[] {
  return args.map((arg, index) => {
    const filled = arg.replace(TOKEN, () => prompt);
    // A task must not be able to pass for an option, such as the one that switches the agent's sandbox off.
    return filled.startsWith('-') && !arg.startsWith('-') && args[index - 1] !== '--' ? ` ${filled}` : filled;
  });
}
