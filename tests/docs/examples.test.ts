import { generateKeyPairSync } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, dirname, join } from 'node:path';
import { parse } from 'dotenv';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { readServerSettings } from '../../src/config/server.ts';
import { APP, CHANGED, finding, reviewers, sharedBot } from '../review/reviewers.ts';
import { DAIV, type Env, startDaiv } from '../support/cli.ts';
import { repository } from '../support/git.ts';
import { lacks } from '../support/servers.ts';
import { tempDir, writeFiles } from '../support/temp.ts';
import { example, linesOf } from './pages.ts';

const { bot } = sharedBot('gitlab');

const LIBSQL = createRequire(import.meta.url).resolve('libsql');
const PROGRAMS = {
  daiv: `exec '${process.execPath}' '${DAIV}' "$@"`,
  sqlite3: `exec '${process.execPath}' -e 'new (require(process.argv[1]))(process.argv[2]).exec(process.argv[3])' '${LIBSQL}' "$@"`,
};

/** Types an example into a shell on the bot's machine, whose platform and model are the stand-ins. */
function type(script: string, { env, cwd }: { env?: Env; cwd?: string } = {}) {
  const bin = tempDir();
  for (const [name, line] of Object.entries(PROGRAMS)) {
    writeFiles(bin, { [name]: `#!/bin/sh\n${line}\n` });
    chmodSync(join(bin, name), 0o755);
  }
  const typed = script.replaceAll('http://127.0.0.1:8000', new URL(bot.forge.webhookUrl!).origin);
  const shell = startDaiv([typed], {
    command: ['bash', '-euo', 'pipefail', '-c'],
    cwd,
    env: { ...bot.env, PATH: bin + delimiter + process.env.PATH, ...env },
  });
  onTestFinished(async () => void (await shell.kill()));
  return shell;
}

async function run(...args: Parameters<typeof type>) {
  const { code, stdout, stderr } = await type(...args).ended;
  expect(code, stderr).toBe(0);
  return stdout;
}

// The repository that the examples name.
beforeAll(() => void bot.forge.repository({ 'a.txt': '' }, { name: 'acme/shop' }));

it("the README's subagent loads, and its terminal commands review a branch and answer", async () => {
  const { dir, git, commit } = repository();
  const subagent = example('README.md', 'name: database-migration');
  commit({ 'app.ts': APP, '.agents/subagents/database-migration.md': subagent, 'config/.env': '' });
  git('switch', '--create', 'topic');
  commit({ 'app.ts': CHANGED });
  bot.model.script = reviewers([finding(5)], { main: () => 'In the server.' });
  // .ci/install does the installing.
  const script = example('README.md', 'daiv review').replace(/^npm pack.*/, '');
  expect(await run(`${script}\ndaiv agents --check`, { cwd: dir })).toMatch(
    /Fault at 5.*In the server\..*database-migration.*claude-opus/s,
  );
});

describe.skipIf(lacks('curl'))('docs/api.md', () => {
  it('starts a job, reads it, and calls the agent over MCP', async () => {
    const [makeKey, submit, read] = linesOf(example('docs/api.md', 'JOB_ID'));
    const env = { KEY: await run(`${makeKey}\nprintf %s "$KEY"`) };
    const [job] = JSON.parse(await run(submit!, { env })).jobs;
    await bot.idle();
    expect(JSON.parse(await run(read!.replace('JOB_ID', job.job_id), { env }))).toMatchObject({ result: 'Done.' });
    expect(await run(example('docs/api.md', 'run_agent'), { env })).toContain('"text":"Done."');
  });
});

it('the examples make and revoke keys', async () => {
  await run(`${example('docs/dashboard.md', 'keys create')}\n${example('docs/external-agents.md', 'keys create')}`);
  const names = JSON.parse(await run('daiv keys list --json')).map(({ name }: { name: string }) => name);
  expect([names.includes('laptop'), names.includes('ana')]).toEqual([true, false]);
});

it('docs/external-agents.md serves its agents', async () => {
  const local = (words: string) => example('docs/external-agents.md', words).replaceAll('/srv/app', tempDir());
  await run(local('claude -p'));
  const script = local('--port 9000').replace('--port 9000', '--port 0').replace(/^daiv/m, 'exec daiv');
  await type(script).logged(/http:\/\/127\.0\.0\.1:\d+\/mcp/);
});

it('docs/eval.md makes cases of a history, and measures the review on them', async () => {
  const { dir, git, commit } = repository();
  const buggy = CHANGED.replace('changed 5', 'const last = items[items.length];');
  commit({ 'app.ts': APP });
  commit({ 'app.ts': buggy });
  commit({ 'app.ts': buggy.replace('items.length', 'items.length - 1') });
  git('commit', '--amend', '--message=Fix the last item');
  writeFiles(dir, { '.agents/review-rules.md': 'Mind the ends of lists.' });
  bot.model.script = reviewers([finding(5)]);
  expect(await run(example('docs/eval.md', '--dry-run'), { cwd: dir, env: { EDITOR: 'true' } })).toMatch(/\bhit\b/);
});

it("docs/gitlab.md's set-up, in a clone, makes the webhook and saves the address", async () => {
  bot.forge.setRole(bot.forge.botName, 'maintain');
  const clone = tempDir({ 'package.json': readFileSync('package.json'), 'config/.env': '' });
  symlinkSync(dirname(DAIV), join(clone, 'dist'));
  const env = { npm_config_update_notifier: 'false' };
  expect(await run(example('docs/gitlab.md', 'npm run setup'), { cwd: clone, env })).toContain('acme/shop: created');
  expect(readFileSync(join(clone, 'config/.env'), 'utf8')).toContain('DAIV_EXTERNAL_URL=https://bot.example.com');
});

it.each([
  ['github', 'CODEBASE_GITHUB_APP_ID='],
  ['github', 'CODEBASE_GITHUB_TOKEN='],
  ['gitlab', 'CODEBASE_GITLAB_AUTH_TOKEN='],
] as const)('the lines for %s with %s switch it on', (platform, words) => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = `${privateKey.export({ type: 'pkcs1', format: 'pem' })}`;
  const lines = example(`docs/${platform}.md`, words).replace(/-----BEGIN.*KEY-----/s, pem.trim());
  expect(readServerSettings(parse(lines))).toMatchObject({ [platform]: expect.anything(), incomplete: [] });
});

it("docs/deployment.md's SQLite backup, taken from a running bot, restores", async () => {
  const [HOME, backups] = [tempDir(), tempDir()];
  mkdirSync(join(HOME, '.local/share'), { recursive: true });
  symlinkSync(bot.dataDir, join(HOME, '.local/share/daiv'));
  const steps = ['VACUUM INTO', 'daiv.old'].map((words) => example('docs/deployment.md', words));
  const script = ['daiv keys create kept >&2', ...steps, 'daiv keys list'].join('\n').replaceAll('/backups', backups);
  expect(await run(script, { env: { HOME, DAIV_DATA_DIR: undefined } })).toContain('kept');
});
