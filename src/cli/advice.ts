import manifest from '../../package.json' with { type: 'json' };

/** The commands that a clone has an npm script for. */
const SCRIPTS = new Map([
  ['serve', 'start'],
  ['setup', 'setup'],
  ['doctor', 'doctor'],
]);

/** Messages put a command in double quotes, which a JSON log escapes. */
const ADVICE = /(?<=")daiv (\w+)([^"\\\n]*)(?=\\?")/g;

/** Rewords the commands in a message for a clone. It has no `daiv`, and an installed one would read other settings. */
export function withRunnableAdvice(message: string, env = process.env): string {
  const isClone =
    env.npm_package_name === manifest.name && [...SCRIPTS.values()].includes(env.npm_lifecycle_event ?? '');
  if (!isClone) return message;
  return message.replace(ADVICE, (_, command: string, rest: string) => {
    const script = SCRIPTS.get(command);
    if (!script) return `node dist/main.js ${command}${rest} --config config/daiv.yml`;
    return `npm ${script === 'start' ? script : `run ${script}`}${rest && ` --${rest}`}`;
  });
}
