import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { isRunning } from '../mcp/support.ts';
import { APP, CHANGED, finding, reviewers } from '../review/reviewers.ts';
import { calling } from '../support/agent.ts';
import { subagentFile } from '../support/bot.ts';
import { DAIV, daiv, until } from '../support/cli.ts';
import { repository } from '../support/git.ts';
import { type Script, startModel } from '../support/model/index.ts';
import { echo, play, toolNames, write } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';
import { tempDir, writeFiles } from '../support/temp.ts';

/** Only daiv's own code is told so: its packages must still find their binaries for this machine. */
const AS_MACOS = `const { platform } = process;
Object.defineProperty(process, 'platform', {
  get: () => (new Error().stack.split('\\n')[2].includes('${dirname(DAIV)}') ? 'darwin' : platform),
});`;

describe.skipIf(lacks('bwrap'))('as on macOS, with no /proc and only git and sh on the PATH', () => {
  let model: Awaited<ReturnType<typeof startModel>>;
  let command: string[];
  let PATH: string;
  beforeAll(async () => {
    model = await startModel(() => 'Done.');
    const which = (name: string) => execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
    PATH = tempDir();
    for (const name of ['git', 'sh', 'sleep']) symlinkSync(which(name), join(PATH, name));
    const preload = join(tempDir({ 'macos.mjs': AS_MACOS }), 'macos.mjs');
    const withoutProc = [which('bwrap'), ...'--die-with-parent --dev-bind / / --tmpfs /proc'.split(' ')];
    // A Node that is linked to libraries beside it finds them through /proc.
    const origin = ['--setenv', 'LD_ORIGIN_PATH', dirname(process.execPath)];
    command = [...withoutProc, ...origin, process.execPath, '--import', preload, DAIV];
  });
  afterAll(() => model.close());

  async function run(cwd: string, args: string[], script: Script = () => 'Done.') {
    model.script = script;
    const ended = await daiv(args, { cwd, command, env: { ...model.env('anthropic'), PATH } });
    expect(model.rejections).toEqual([]);
    return ended;
  }

  function checkout() {
    const repo = repository();
    repo.commit({ 'app.ts': APP, '.agents/subagents/helper.md': subagentFile({ name: 'helper' }) });
    return repo;
  }

  it('doctor finds all in order but the sandbox', async () => {
    const { code, stdout } = await run(tempDir(), ['doctor', 'node', 'git', 'sandbox', 'store']);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^warning +sandbox .*needs Linux/m)]);
  });

  it('agents lists them', async () => {
    expect(await run(checkout().dir, ['agents'])).toMatchObject({ code: 0, stdout: expect.stringContaining('helper') });
  });

  it('run searches, reads and writes, with no bash tool', async () => {
    const { dir } = checkout();
    const looks = [
      calling('grep', { pattern: 'line 17' }),
      calling('glob', { pattern: '*.ts' }),
      calling('ls', { path: '.' }),
      calling('read_file', { path: 'new/a.txt' }),
    ].flatMap(({ calls }) => calls);
    const { code, stdout } = await run(
      dir,
      ['run', 'Work.'],
      play([write('new/a.txt', 'teal\n'), { calls: looks }, echo]),
    );
    expect([code, stdout]).toEqual([0, expect.stringMatching(/line 17.*app\.ts.*new\/.*teal/s)]);
    expect(readFileSync(join(dir, 'new/a.txt'), 'utf8')).toBe('teal\n');
    expect(toolNames(model.calls.at(-1))).not.toContain('bash');
  });

  it('review reports a finding in uncommitted changes', async () => {
    const { dir } = checkout();
    writeFiles(dir, { 'app.ts': CHANGED });
    expect((await run(dir, ['review'], reviewers([finding(5)]))).stdout).toContain('Fault at 5');
  });

  it('eval scores a case', async () => {
    const { dir, commit } = checkout();
    const cases = JSON.stringify([{ head: commit({ 'app.ts': CHANGED }), expect: 'app.ts:5' }]);
    const file = join(tempDir({ 'cases.json': cases }), 'cases.json');
    const { code, stdout } = await run(dir, ['eval', '--cases', file, '--json'], reviewers([finding(5)]));
    expect([code, JSON.parse(stdout).cases[0].results[0].outcome]).toEqual([0, 'hit']);
  });

  it('mcp-agent runs a task, and ends what it leaves behind even when processes cannot be listed', async () => {
    const dir = tempDir({ 'agent.sh': 'sleep 60 >/dev/null 2>&1 & echo $! >pid; echo "Did $1"' });
    const args = [...command.slice(1), 'mcp-agent', '--command', 'sh agent.sh PROMPT', '--workspace', dir];
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(
      new StdioClientTransport({ command: command[0]!, args, env: { PATH, HOME: dir }, stderr: 'ignore' }),
    );
    onTestFinished(() => client.close());
    const result = await client.callTool({ name: 'run_agent', arguments: { prompt: 'it' } });
    expect(JSON.stringify(result.content)).toContain('Did it');
    await until(() => !isRunning(Number(readFileSync(join(dir, 'pid'), 'utf8'))));
  });
});
