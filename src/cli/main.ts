#!/usr/bin/env node
import { isAbsolute } from 'node:path';
import { Argument, Command, CommanderError, Option } from 'commander';
import { z } from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { UserError } from '../base/errors.ts';
import { count, text, webAddress } from '../config/fields.ts';
import { port } from '../config/port.ts';
import { SEVERITIES, severity } from '../config/repository.ts';
import { someRepositories } from '../config/repository-globs.ts';
import { THINKING_LEVELS, thinkingLevel } from '../config/thinking.ts';
import { withRunnableAdvice } from './advice.ts';
import { CHECK_NAMES } from './doctor/check.ts';
import { addEvalCommand } from './eval-command.ts';
import { oneOf } from './flags.ts';
import { printable } from './terminal.ts';

const program = new Command('daiv')
  .description(manifest.description)
  .version(manifest.version)
  .exitOverride()
  .showHelpAfterError('Add --help for usage.');

function command(name: string, description: string, parent = program): Command {
  return parent
    .command(name)
    .description(description)
    .option('--config <file>', 'the settings file (default: DAIV_CONFIG, then ~/.config/daiv/daiv.yml)');
}

function localCommand(name: string, description: string): Command {
  return command(name, description)
    .option('--repo <dir>', 'the repository (default: the one you are in)')
    .option('--model <spec>', "the main agent's model: provider:name, or sonnet, opus or haiku")
    .option('--thinking <level>', THINKING_LEVELS.join(', '), oneOf(thinkingLevel))
    .option('--max', 'use the max model and thinking level')
    .option('--json', 'print JSON');
}

// Each command is imported when it is chosen, so that none pays for another's libraries.
let exitCode = 0;

command('serve', 'receive webhooks and run the bot')
  .option('--no-worker', 'leave the runs to "daiv worker"')
  .action(async (options) => {
    exitCode = await (await import('./serve.ts')).serve(options, { server: true, worker: options.worker });
  });

command('worker', 'do the runs that "daiv serve --no-worker" accepts').action(async (options) => {
  exitCode = await (await import('./serve.ts')).serve(options, { server: false, worker: true });
});

localCommand('agents', "list a repository's subagents and their models")
  .option('--check', 'exit 1 if a subagent or a skill does not load')
  .action(async (options) => {
    exitCode = await (await import('./agents.ts')).agents(options);
  });

localCommand('run', 'run the main agent on a local checkout; edits stay uncommitted')
  .argument('<prompt...>', 'what to ask, or a slash command')
  .action(async (words: string[], options, run: Command) => {
    const prompt = words.join(' ');
    if (!prompt.trim()) run.error('error: the prompt is empty');
    exitCode = await (await import('./run.ts')).run(prompt, options);
  });

localCommand('review', 'review a checkout against its merge base, or a pull or merge request')
  .argument('[url]', 'the address of a pull or merge request')
  .option('--base <ref>', "what to compare the checkout with (default: origin's default branch, main or master)")
  .option('--focus <text>', 'what to look for')
  .option('--all-detectors', 'run every detector, even one that cannot apply')
  .addOption(new Option('--sarif', 'print SARIF 2.1.0').conflicts('json'))
  .option(
    '--fail-on <severity>',
    `exit 1 for a finding this severe or worse: ${SEVERITIES.join(', ')}`,
    oneOf(severity),
  )
  .option('--post', 'post the review on the request')
  .option('--full', 'with --post, review again what earlier reviews covered')
  .action(async (url: string | undefined, options, review: Command) => {
    if (url !== undefined && !/^https?:\/\//.test(url))
      review.error(`error: ${url} is not a web address; to compare with a branch, use --base`);
    if (url && options.base) review.error('error: a request has a base of its own; give --base or an address');
    if (!url && options.post) review.error("error: --post needs a request's address");
    exitCode = await (await import('./review.ts')).review(url, options);
  });

addEvalCommand(localCommand);

program
  .command('mcp-agent')
  .description('serve a command-line agent over MCP, on standard input and output or over HTTP')
  .requiredOption('--command <template>', 'the command line, with the word PROMPT where the task goes')
  .requiredOption(
    '--workspace <dir>',
    'where the command runs',
    oneOf(z.string().refine(isAbsolute, 'use an absolute path')),
  )
  .option('--title <text>', 'a short label for this agent')
  .option('--description <text>', 'what the agent is for, as its callers read it')
  .option('--status-file <file>', 'a file in which the command writes what it is doing, relative to the workspace')
  .option('--port <number>', 'serve HTTP, with the bearer token in DAIV_MCP_AGENT_TOKEN', oneOf(port))
  .option(
    '--host <address>',
    'with --port, where to listen (default: 127.0.0.1)',
    oneOf(text.min(1, 'name an address')),
  )
  .action(async (options, agent: Command) => {
    if (options.host && options.port === undefined) agent.error('error: --host needs --port');
    const template = (await import('../external/template.ts')).parseTemplate(options.command);
    if ('problem' in template) agent.error(`error: --command ${template.problem}`);
    exitCode = await (await import('./mcp-agent.ts')).mcpAgent({ ...options, command: template });
  });

program
  .command('bridge')
  .description("offer this machine's MCP servers to a daiv server, by dialling out to it")
  .option('--config <file>', "this device's file (default: ~/.config/daiv/bridge.yml)")
  .action(async (options) => {
    exitCode = await (await import('./bridge.ts')).bridge(options);
  });

const keys = program.command('keys').description('manage the keys of API callers, devices and the dashboard');
const globs = oneOf(someRepositories);

command('create', 'print a new key, which is shown only this once', keys)
  .argument('<name>', "what the key is for; for a device, the device's name")
  .addOption(new Option('--device', 'for "daiv bridge"').conflicts('dashboard'))
  .option('--dashboard', 'for signing in to the dashboard')
  .addOption(
    new Option('--repositories <globs>', 'limit an API key to these, with commas between them')
      .argParser((written, earlier: string[] = []) => [...earlier, ...globs(written)])
      .conflicts(['device', 'dashboard']),
  )
  .action(async (name: string, options) => (await import('./keys.ts')).createKey(name, options));

command('list', 'list the keys', keys)
  .option('--json', 'print JSON')
  .action(async (options) => (await import('./keys.ts')).listKeys(options));

command('revoke', 'end a key, and sign out whoever uses it', keys)
  .argument('<name>')
  .action(async (name: string, options) => (await import('./keys.ts')).revokeKey(name, options));

const setup = command('setup', 'connect GitHub or GitLab, and save the credentials beside the settings file')
  .option('--url <address>', 'where the platform reaches the bot (default: DAIV_EXTERNAL_URL)', oneOf(webAddress))
  .configureHelp({ showGlobalOptions: true })
  .action(async (options) => {
    exitCode = await (await import('./setup/setup.ts')).setUp(undefined, options);
  });

setup
  .command('github')
  .description('create a GitHub App, or point the configured one at the bot')
  .option('--org <name>', 'the organisation that will own the App (default: your own account)')
  .option('--github-url <address>', 'for GitHub Enterprise (default: CODEBASE_GITHUB_URL)', oneOf(webAddress))
  .option('--code <code>', 'finish a set-up that was cut short, with the code in the address that GitHub sent you to')
  .action(async (_options, github: Command) => {
    exitCode = await (await import('./setup/setup.ts')).setUp('github', github.optsWithGlobals());
  });

setup
  .command('gitlab')
  .description("check the bot's token, and create or update the webhooks of projects or groups")
  .argument('[paths...]', 'projects or groups, by path or address')
  .option('--gitlab-url <address>', 'for a self-managed instance (default: CODEBASE_GITLAB_URL)', oneOf(webAddress))
  .option('--confidential', 'also send internal notes and confidential issues')
  .action(async (paths: string[], _options, gitlab: Command) => {
    exitCode = await (await import('./setup/setup.ts')).setUp('gitlab', { ...gitlab.optsWithGlobals(), paths });
  });

command('doctor', 'check the installation and change nothing; makes one tiny paid call to each configured model')
  .addArgument(new Argument('[checks...]', 'only these').choices(CHECK_NAMES))
  .option('--timeout <seconds>', 'how long each check may take', oneOf(count), 30)
  .option('--json', 'print JSON')
  .action(async (checks, options) => {
    exitCode = await (await import('./doctor/doctor.ts')).doctor(checks, options);
  });

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? exitCode : 1));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof UserError) {
    process.stderr.write(`${printable(withRunnableAdvice(error.message))}\n`);
    exitCode = 1;
  } else throw error;
}

// Idle connections would keep the process for seconds, so it ends as soon as its output has drained.
process.stdout.write('', () => process.stderr.write('', () => process.exit(exitCode)));
