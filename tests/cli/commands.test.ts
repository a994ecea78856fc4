import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { calling } from '../support/agent.ts';
import { subagentFile } from '../support/bot.ts';
import { DAIV, daiv, startDaiv, until } from '../support/cli.ts';
import { type Script, startModel } from '../support/model/index.ts';
import { lacks } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';

const GOOD = { '.agents/subagents/a.md': subagentFile({ name: 'a', model: 'opus' }) };

async function modelFor(script: Script) {
  const model = await startModel(script);
  onTestFinished(model.close);
  return { calls: model.calls, env: model.env('anthropic') };
}

describe('daiv', () => {
  it.each([
    [['nonsense']],
    [[]],
    [['run']],
    [['run', ' ']],
    [['agents', '--thinking', 'huge']],
    [['agents', '--nope']],
    [['keys', 'create', 'ci', '--repositories', 'github:acme/shop']],
  ])('exits 2 for %j', async (args) => {
    expect(await daiv(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(/usage/i) });
  });

  it('reads the settings file and the .env beside it, as Windows saves them, and never those of the current folder', async () => {
    const files = { 'daiv.yml': '\uFEFFagent:\r\n  thinking_level: low\r\n', '.env': '\uFEFFOPENAI_API_KEY="key"\r\n' };
    const general = async (options: object) => JSON.parse((await daiv(['agents', '--json'], options)).stdout).agents[0];
    expect(await general({ env: { DAIV_CONFIG: join(tempDir(files), 'daiv.yml') } })).toMatchObject({
      model: 'openai:gpt-6.2-sol',
      thinkingLevel: 'low',
    });
    const cwd = tempDir({ ...files, 'config/daiv.yml': files['daiv.yml'], 'config/.env': files['.env'] });
    expect(await general({ cwd })).toMatchObject({
      model: expect.stringMatching(/^openrouter/),
      thinkingLevel: 'medium',
    });
  });
});

describe('a settings file that is not there', () => {
  it.each([
    ['daiv.yml', { '.env': '' }, 0, /^$/],
    ['davi.yml', { 'daiv.yml': '' }, 1, /davi\.yml does not exist/],
    ['.env', { '.env': 'A=b' }, 1, /\.env is not the settings file.*daiv\.yml/],
    ['', {}, 1, /is a folder\. Name the file/],
    ['daiv.yml', { 'daiv.yaml': '' }, 1, /Rename .*daiv\.yaml/],
  ])('%s beside %j exits %i', async (name, files, code, stderr) => {
    expect(await daiv(['agents', '--config', join(tempDir(files), name)])).toMatchObject({
      code,
      stderr: expect.stringMatching(stderr),
    });
  });
});

describe('daiv agents', () => {
  it('prints JSON for scripts, from any folder of the checkout', async () => {
    const cwd = join(tempDir({ ...GOOD, '.agents/subagents/b.md': 'Notes', 'src/x': '' }), 'src');
    const { code, stdout, stderr } = await daiv(['agents', '--json', '--thinking', 'LOW'], {
      cwd,
      env: { ANTHROPIC_API_KEY: 'key', PORT: 'not ours' },
    });
    const { agents, skipped } = JSON.parse(stdout);
    expect(agents.at(-1)).toEqual({
      name: 'a',
      description: 'Helps.',
      file: '.agents/subagents/a.md',
      kind: 'repository',
      model: 'anthropic:claude-opus-5-5',
      modelSource: 'file',
      thinkingLevel: 'low',
      thinkingSource: 'main',
      fallbacks: [],
      tools: expect.arrayContaining(['ls', 'read_file', 'glob', 'grep', 'write_file', 'edit_file', 'skill']),
      notes: [],
    });
    expect([code, skipped.length]).toEqual([0, 1]);
    expect(stderr).toMatch(/^WARN +Skipped \.agents\/subagents\/b\.md/);
  });

  it('exits 1 under --check only when a file is skipped, and says when it checked only the form of models', async () => {
    expect(await daiv(['agents', '--check', '--repo', tempDir(GOOD)])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('only the form'),
    });
    expect(await daiv(['agents', '--check', '--repo', tempDir({ '.agents/subagents/b.md': '' })])).toMatchObject({
      code: 1,
    });
  });

  it('lets no file drive the terminal', async () => {
    const cwd = tempDir({ '.agents/subagents/a.md': subagentFile({ name: 'a', description: '\u001b[2JHello\u0007' }) });
    expect((await daiv(['agents'], { cwd })).stdout).toContain('\n    [2JHello\n');
  });
});

describe('daiv run', () => {
  const script: Script = ({ system, results }) => {
    if (system.startsWith('You are a specialist'))
      return results[0] ? 'Edited.' : calling('edit_file', { path: 'f.txt', old_string: 'old', new_string: 'new' });
    return results[0] ? `It says: ${results[0]}` : calling('agent__a', { prompt: 'Edit it.' });
  };

  it('edits the checkout, with the answer on standard output and plain nested progress on standard error', async () => {
    const cwd = tempDir({ ...GOOD, 'f.txt': 'old\n' });
    const { code, stdout, stderr } = await daiv(['run', 'Change it'], { cwd, env: (await modelFor(script)).env });
    expect([code, stdout]).toEqual([0, 'It says: Edited.\n']);
    expect(readFileSync(join(cwd, 'f.txt'), 'utf8')).toBe('new\n');
    expect(stderr).toMatch(
      /^agent__a Edit it\.\n {2}\[a\] started on anthropic:claude-opus-5-5\n {2}\[a\] edit_file f\.txt\n {2}\[a\] .*answered\n.*tokens, \$0\.\d+\n$/,
    );
  });

  it.skipIf(lacks('python3'))('shows live nested progress in a terminal', async () => {
    const slow: Script = async (call) => new Promise((resolve) => setTimeout(resolve, 250)).then(() => script(call));
    const command = [
      'python3',
      '-c',
      'import pty, sys; pty.spawn(sys.argv[1:])',
      'sh',
      '-c',
      'stty rows 24 cols 100; exec "$@"',
      'sh',
      process.execPath,
      DAIV,
    ];
    const { stdout } = await daiv(['run', 'Change it'], {
      command,
      cwd: tempDir({ ...GOOD, 'f.txt': 'old' }),
      env: (await modelFor(slow)).env,
    });
    expect(stdout).toMatch(
      /[⠀-⣿] main on anthropic.* {2}[⠀-⣿] a on anthropic:claude-opus-5-5.*edit_file f\.txt.*It says: Edited\./s,
    );
  });

  it('prints JSON, on the model that was picked', async () => {
    const { env, calls } = await modelFor(() => ({ text: 'Hi.', usage: { input: 1000, output: 100 } }));
    const { stdout } = await daiv(['run', 'Hello', '--json', '--model', 'opus', '--thinking', 'xhigh'], { env });
    expect(JSON.parse(stdout)).toMatchObject({
      status: 'answered',
      result: 'Hi.',
      error: null,
      usage: { inputTokens: 1000, costUsd: 0.006 },
    });
    expect(calls).toMatchObject([{ model: 'claude-opus-5-5', effort: 'xhigh' }]);
  });

  it('answers commands without a model, and names what a request lacks', async () => {
    expect(await daiv(['run', '/agents'], { cwd: tempDir(GOOD) })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('a.md'),
    });
    expect(await daiv(['run', 'Hello'])).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/ANTHROPIC_API_KEY.*Variables go in \S+\.config\/daiv\/\.env/),
    });
    expect(await daiv(['run', 'Hello', '--model', 'x:y'], { env: { OPENAI_API_KEY: 'key' } })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no provider called x'),
    });
  });

  it('stops at Ctrl-C', async () => {
    const { env, calls } = await modelFor(() => ({ fail: 'silence' }));
    const running = startDaiv(['run', 'Hello'], { env });
    await until(() => calls.length);
    expect(await running.kill('SIGINT')).toMatchObject({ code: 1, stderr: expect.stringContaining('Cancelled') });
  });
});

describe('daiv serve', () => {
  it('starts with nothing configured, and says what is missing and where it goes', async () => {
    const server = startDaiv(['serve'], { env: { PORT: '0' } });
    onTestFinished(async () => void (await server.kill()));
    const [, url, port] = await server.logged(/Listening on (\S+:(\d+))/);
    await server.logged(
      /ANTHROPIC_API_KEY.*daiv setup github.*CODEBASE_GITHUB_APP_ID.*CODEBASE_GITLAB_AUTH_TOKEN.*\.config\/daiv\/\.env/s,
    );
    expect([(await fetch(`${url}/-/alive/`)).status, (await fetch(`${url}/-/ready/`)).status]).toEqual([200, 200]);
    expect((await fetch(`${url}/api/codebase/callbacks/github`, { method: 'POST', body: '{}' })).status).toBe(401);
    expect(await (await fetch(`${url}/api/codebase/callbacks/github`)).text()).toMatch(/takes a GET.*are a POST/);
    expect(await daiv(['serve'], { env: { PORT: port } })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Set HOST or PORT'),
    });
    expect(await server.kill()).toMatchObject({ code: 0, stdout: '' });
  });
});
