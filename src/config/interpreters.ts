import { basename } from 'node:path';

/** Of the arguments after a program's name, those that it runs as code. */
type Code = (args: string[]) => string[];

const SHELL = /^(r?ba|da|a|m?k|z|t?c)?sh$/;
const REMOTE = /^(auto)?ssh$/;

const INTERPRETERS: [RegExp, Code][] = [
  [SHELL, shellCode],
  [/^(python|pypy)[\d.]*$/, leading(/^-[A-Za-z]*?c/, /^-[WX]$/)],
  [/^(node|bun|tsx|deno)$/, leading(/^(-pe|-[ep]|--eval|--print|eval)(=|$)/, /^(-r|--(require|import|env-file))$/)],
  [/^(perl|ruby|lua|osascript)[\d.]*$/, leading(/^-[a-z]*?[eE]/, /^-[ICr]$/)],
  [/^php[\d.]*$/, leading(/^-r/, /^-[cd]$/)],
  [/^(env|npx)$/, leading(/^(-S|-c$|--(split-string|call)(=|$))/, /^(-[uCp]|--package)$/)],
  [/^(fish|nu|su|runuser|sg|script|flock|nix-shell)$/, valuesOf(/^(-[a-z]*?c|--(command|run)(=|$))/)],
  [/^(pwsh|powershell|cmd)(\.exe)?$/, (args) => (args.some((arg) => /^-f(ile)?$/i.test(arg)) ? [] : args)],
  [/^(watch|tmux|parallel)$/, (args) => args],
  [REMOTE, (args) => args],
];

/**
 * The words of a command line that a well-known program would run as code. Any word can be that program, since `env`,
 * `sudo`, `timeout` or `docker exec` may come before it.
 */
export function codeIn(words: string[]): { program: string; code: string[]; fix: string }[] {
  return words.flatMap((word, index) => {
    const program = basename(word);
    const code = INTERPRETERS.find(([name]) => name.test(program))?.[1](words.slice(index + 1));
    return code ? { program, code, fix: fixFor(program) } : [];
  });
}

/** Of those words, the ones that a shell runs. */
export function shellCodeIn(words: string[]): string[] {
  return codeIn(words).flatMap(({ program, code }) => (SHELL.test(program) ? code : []));
}

function fixFor(program: string): string {
  if (SHELL.test(program)) return `pass it as an argument, as in: sh -c 'tool "$1"' sh PROMPT`;
  if (REMOTE.test(program)) return 'run "daiv bridge" on the other machine instead';
  return 'put the code in a script, and pass PROMPT to that';
}

/** An interpreter's own options, and its first operand. Whatever follows is for the script. */
function upToOperand(args: string[], takesValue: RegExp): string[] {
  const operand = args.findIndex((arg, index) => !/^([-+]|eval$)/.test(arg) && !takesValue.test(args[index - 1] ?? ''));
  return operand < 0 ? args : args.slice(0, operand + 1);
}

function shellCode(args: string[]): string[] {
  const own = upToOperand(args, /^([-+]\w*o|--rcfile|--init-file)$/i);
  return own.some((arg) => /^-[a-z]*c/i.test(arg)) ? own : [];
}

/** An option's value is either joined to it or the next argument. */
function valuesOf(option: RegExp): Code {
  return (args) =>
    args.filter(
      (arg, index) => option.test(arg) || option.exec(args[index - 1] ?? '')?.[0] === (args[index - 1] ?? ''),
    );
}

function leading(option: RegExp, takesValue: RegExp): Code {
  // The code itself is no operand, and `perl -e … -e …` has more.
  const skips = new RegExp(`${takesValue.source}|${option.source}$`);
  return (args) => valuesOf(option)(upToOperand(args, skips));
}
