import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { describe, expect, onTestFinished, test } from 'vitest';
import { mcpServersSchema } from '../../src/config/mcp.ts';
import { fillTemplate, parseTemplate, type Template } from '../../src/external/template.ts';
import { clientOf, isRunning, never } from '../mcp/support.ts';
import { daiv, until } from '../support/cli.ts';
import { failure, TOKEN, workspace } from './support.ts';

const AWKWARD = `it's "quoted" \\ $(touch x) \`id\` $& $1 $$ $HOME * ; | > PROMPT\r\n\tlïne 2 🙂 `;

describe('a template', () => {
  test.each([
    [`copilot -p 'PROMPT. Then stop.' --yolo`, 'go', ['-p', 'go. Then stop.', '--yolo']],
    [`x $HOME "$\{A}b" '$B' *.ts ~ "" a#b PROMPT`, 'go', ['$HOME', `$\{A}b`, '$B', '*.ts', '~', '', 'a#b', 'go']],
    [`x SYSTEM_PROMPT "a | b" \\\n "PROMPT, PROMPT"`, '$&', ['SYSTEM_PROMPT', 'a | b', '$&, $&']],
    ['x PROMPT', '--yolo', [' --yolo']],
    ['x -- PROMPT', '--yolo', ['--', '--yolo']],
    ['x --message=PROMPT', '--yolo', ['--message=--yolo']],
  ])('%j with %j gives %j', (line, prompt, args) => {
    expect(fillTemplate(parseTemplate(line) as Template, prompt)).toEqual(args);
  });

  test.each([
    ['x PROMPT | tee log', '"|" would not work'],
    ['cd a && x PROMPT', '"&&" would not work'],
    ['x PROMPT>log', '">" would not work'],
    ['x PROMPT #1', '"#" would not work'],
    ["x 'PROMPT", 'never closed'],
    ['A=1 x PROMPT', '"env"'],
    ['PROMPT', 'the program to run'],
    ['x prompt', 'needs the word PROMPT'],
  ])('%j is refused', (line, problem) => {
    expect(parseTemplate(line)).toEqual({ problem: expect.stringContaining(problem) });
  });

  test.each([
    `sh -c 'x "PROMPT"'`,
    `/bin/bash -lc PROMPT`,
    `bash -euo pipefail -c -- 'x PROMPT'`,
    `sudo -u bot env A=1 zsh -c 'x PROMPT'`,
    `docker exec box sh -c 'x "$1" PROMPT' sh PROMPT`,
    `su bot -c 'x PROMPT'`,
    `script -qec 'x PROMPT' /dev/null`,
    `nix-shell --run 'x PROMPT'`,
    `env -S 'x PROMPT'`,
    `ssh host x PROMPT`,
    `python3.12 -uc 'ask("PROMPT")'`,
    `python '-cask("PROMPT")'`,
    `node '--eval=ask("PROMPT")'`,
    `node -r ./setup.js -e 'ask("PROMPT")'`,
    `perl -le 'ask("PROMPT")'`,
    `ruby -e 'a = 1' -e 'ask("PROMPT")'`,
    `pwsh -Command x PROMPT`,
  ])('%j is refused, since the task would be code', (line) => {
    expect(parseTemplate(line)).toEqual({ problem: expect.stringContaining('run the task as code') });
  });

  test.each([
    `sh -c 'x "$1"' sh PROMPT`,
    `bash ask.sh -c PROMPT`,
    `bash -o pipefail ask.sh PROMPT`,
    `python -c 'ask(sys.argv[1])' PROMPT`,
    `python -m aider -c PROMPT`,
    `node cli.js -p PROMPT`,
    `node /usr/local/bin/claude -p PROMPT`,
    `env A=1 npx -y tool -c PROMPT`,
    `claude --allowedTools bash -p PROMPT`,
    `pwsh -File ask.ps1 PROMPT`,
  ])('%j is accepted, since the task stays data', (line) => {
    expect(parseTemplate(line)).toHaveProperty('program');
  });
});

test.each([
  [['--command', 'x PROMPT | y', '--workspace', '/'], 2, 'without a shell'],
  [['--command', 'x PROMPT', '--workspace', 'app'], 2, 'absolute path'],
  [['--command', 'x PROMPT', '--workspace', '/no/such/folder'], 1, 'not a folder'],
  [['--command', 'x PROMPT', '--workspace', '/', '--port', '0'], 1, 'DAIV_MCP_AGENT_TOKEN'],
])('mcp-agent %j exits %i', async (args, code, message) => {
  expect(await daiv(['mcp-agent', ...args])).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
});

describe.each(['standard input', 'HTTP'])('over %s', (transport) => {
  async function setUp() {
    const place = workspace();
    const coder = transport === 'HTTP' ? (await place.overHttp()).settings : place.overStdio();
    return { place, client: clientOf({ coder }) };
  }

  test('a task arrives byte for byte, in the workspace, without the token', async () => {
    const { place, client } = await setUp();
    const { result, lines } = client.start(AWKWARD);
    expect(JSON.parse(((await result) as any).text)).toEqual({ args: [AWKWARD], cwd: place.dir });
    expect(lines).toEqual([]);
  });

  test('each status arrives once, a second task is told it is busy, and nothing outlives the task', async () => {
    const { place, client } = await setUp();
    const { result, lines } = client.start('wait');
    const pids = await place.pids();
    expect(await client.start('hello', { taskId: 't2' }).result).toEqual(failure('busy'));
    place.write({ '.status': 'reading\n' });
    await until(() => lines.length === 1);
    appendFileSync(join(place.dir, '.status'), 'reading\r\nediting\ntesting\n');
    await until(() => lines.length === 3);
    place.write({ '.status': 'reading', finish: '' });
    expect(await result).toEqual({ status: 'answered', text: 'finished\n' });
    expect(lines).toEqual(['reading', 'editing', 'testing', 'reading']);
    expect(pids.filter(isRunning)).toEqual([]);
    expect(await client.start('fail', { taskId: 't2' }).result).toEqual({
      status: 'failed',
      reason: 'The command failed with exit code 3.\n\nhalf done\n\nout of credit',
    });
  });

  test('cancelling kills the whole tree, even an orphan in its own session that ignores SIGTERM', async () => {
    const { place, client } = await setUp();
    place.write({ 'with-orphan': '' });
    const { result } = client.start('wait');
    const pids = [...(await place.pids()), ...(await place.pids('orphan'))];
    expect(pids.map(isRunning)).toEqual([true, true, true]);
    expect(await client.cancel()).toEqual({ status: 'cancelled' });
    expect(pids.filter(isRunning)).toEqual([]);
    expect(await result).toEqual(failure('cancelled'));
  });

  test('the official client sees the agent, and its giving up ends a task that has no id', async () => {
    const place = workspace();
    place.args.push('--title', 'Codex (backend)', '--description', ' Handles the backend. ');
    const client = new Client(
      { name: 'test', version: '1' },
      { versionNegotiation: { mode: transport === 'HTTP' ? 'auto' : 'legacy' } },
    );
    await client.connect(
      transport === 'HTTP'
        ? new StreamableHTTPClientTransport(new URL((await place.overHttp()).url), {
            requestInit: { headers: { Authorization: `Bearer ${TOKEN}` } },
          })
        : new StdioClientTransport({ ...place.overStdio(), stderr: 'ignore' }),
    );
    onTestFinished(() => client.close());
    expect(client.getServerVersion()?.name).toMatch(/^Codex \(backend\)/);
    expect((await client.listTools()).tools).toMatchObject([
      { name: 'run_agent', description: ' Handles the backend. ', inputSchema: { required: ['prompt'] } },
      { name: 'cancel_task' },
    ]);
    const stop = new AbortController();
    client.callTool({ name: 'run_agent', arguments: { prompt: 'wait' } }, { signal: stop.signal }).catch(() => {});
    const pids = await place.pids();
    stop.abort();
    await until(() => !pids.some(isRunning));
  });
});

test('an agent with no description of its own has a generic one', async () => {
  const { agents } = await clientOf({ coder: workspace().overStdio('--description', ' ') }).open();
  expect(agents).toMatchObject([{ title: 'daiv mcp-agent', description: expect.stringMatching(/^Hands a task/) }]);
});

test('two instances work at once', async () => {
  const places = [workspace(), workspace()];
  const servers = mcpServersSchema.parse({ app: places[0]!.overStdio(), site: places[1]!.overStdio() });
  const { mcp } = clientOf({});
  const results = [...servers.keys()].map((name) =>
    mcp.runAgent({ servers, name, prompt: 'wait', taskId: name, onStatus() {}, signal: never }),
  );
  const pids = await Promise.all(places.map((place) => place.pids()));
  expect(pids.flat().every(isRunning)).toBe(true);
  for (const place of places) place.write({ finish: '' });
  expect(await Promise.all(results)).toMatchObject([{ status: 'answered' }, { status: 'answered' }]);
});

test('a program ends with the worker, and its task is never started again', async () => {
  const place = workspace();
  const worker = clientOf({ coder: place.overStdio() });
  const { result } = worker.start('wait');
  const pids = await place.pids();
  await worker.mcp.close();
  expect(pids.filter(isRunning)).toEqual([]);
  expect(await result).toEqual(failure('shut down'));
  expect(await clientOf({ coder: place.overStdio() }).start('wait', { resume: true }).result).toEqual(
    failure('not started a second time'),
  );
  expect(place.starts()).toBe(1);
});

describe('over HTTP alone', () => {
  /** Stands between client and agent, so that a test can cut the connection. */
  async function cable(url: string) {
    const sockets = new Set<Socket>();
    const server = createServer((near) => {
      const far = connect(Number(new URL(url).port), '127.0.0.1');
      for (const socket of [near, far]) sockets.add(socket.on('error', () => near.destroy()));
      near.pipe(far).pipe(near);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    function cut() {
      for (const socket of sockets) socket.destroy();
    }
    return { url: `http://127.0.0.1:${(server.address() as any).port}/mcp`, cut };
  }

  test('it needs the token, bounds its output, and says why a task cannot run', async () => {
    const agent = await workspace().overHttp();
    expect(agent.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    for (const headers of [{}, { Authorization: 'Bearer wrong' }] as Record<string, string>[]) {
      expect((await fetch(agent.url, { method: 'POST', headers })).status).toBe(401);
    }
    const client = clientOf({ coder: agent.settings });
    const run = (prompt: string, taskId: string) => client.start(prompt, { taskId }).result;
    expect(await run('flood', 'a')).toMatchObject({
      text: expect.stringMatching(/^first\.{9995}\n\[… 4950010 characters cut …\]\n\.+last\n$/),
    });
    expect(await run('a\0b', 'b')).toEqual(failure('NUL'));
    expect(await run('é'.repeat(70_000), 'c')).toEqual(failure('longer than'));
    await client.cancel('d');
    expect(await run('hello', 'd')).toEqual(failure('cancelled'));
  });

  test('a dropped connection is rejoined', async () => {
    const place = workspace();
    const agent = await place.overHttp();
    const { url, cut } = await cable(agent.url);
    const { result, lines } = clientOf({ coder: { ...agent.settings, url } }).start('wait');
    await place.pids();
    place.write({ '.status': 'before' });
    await until(() => lines.length);
    cut();
    place.write({ '.status': 'after' });
    await until(() => lines.includes('after'));
    cut();
    place.write({ finish: '' });
    expect(await result).toEqual({ status: 'answered', text: 'finished\n' });
    expect([lines, place.starts()]).toEqual([['before', 'after'], 1]);
  });

  test('another worker takes up a task that was let go of, running or finished', async () => {
    const place = workspace();
    const { settings } = await place.overHttp();
    const [first, second] = [clientOf({ coder: settings }), clientOf({ coder: settings })];
    const stop = new AbortController();
    const { result } = first.start('wait', { signal: stop.signal });
    await place.pids();
    stop.abort(new Error('shutting down'));
    await expect(result).rejects.toThrow('shutting down');
    await first.mcp.close();

    place.write({ '.status': 'still here' });
    const resumed = second.start('wait', { resume: true });
    await until(() => resumed.lines.includes('still here'));
    place.write({ finish: '' });
    expect(await resumed.result).toEqual({ status: 'answered', text: 'finished\n' });
    expect(await second.start('wait', { resume: true }).result).toEqual(await resumed.result);
    expect(await second.start('wait', { resume: true, taskId: 'other' }).result).toEqual(failure('no record'));
    expect(place.starts()).toBe(1);
  });

  test('an agent that crashes is waited for, and is not given the task again', async () => {
    const place = workspace();
    const agent = await place.overHttp();
    const patient = clientOf({ coder: agent.settings }).start('wait');
    const pids = await place.pids();
    const hasty = clientOf({ coder: agent.settings }, { patienceMs: 200 });
    await agent.kill('SIGKILL');
    for (const pid of pids) process.kill(pid);
    expect(await hasty.start('wait', { resume: true }).result).toEqual(failure('did not come back'));
    await place.overHttp(Number(new URL(agent.url).port));
    expect(await patient.result).toEqual(failure('no record'));
    expect(place.starts()).toBe(1);
  });
});
