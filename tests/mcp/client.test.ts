import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate, until } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';
import { clientOf, everything, everythingOverHttp, isRunning, listen, says, serverWith } from './support.ts';

const PRIVATE = { path: 'acme/app', isPublic: false };
const PUBLIC = { path: 'acme/app', isPublic: true };

const pinging = () => serverWith((server) => server.registerTool('ping', {}, () => says('pong')));

function moveClockOn() {
  vi.setSystemTime(Date.now() + 10 * 60_000);
  onTestFinished(() => void vi.useRealTimers());
}

describe.each([
  ['standard input', async () => everything],
  ['HTTP', everythingOverHttp],
])('server-everything over %s', (_, start) => {
  test('gives its tools, and their text, structured content, images, resources and errors', async () => {
    const run = await clientOf({ all: await start() }).open();
    expect(run.absent).toEqual([]);
    expect(run.names).toEqual(run.names.toSorted());
    expect(run.tool('echo')).toMatchObject({
      name: 'mcp__all__echo',
      server: 'all',
      readOnly: true,
      parameters: { type: 'object', properties: { message: { type: 'string' } }, required: ['message'] },
    });
    expect(run.tool('toggle-simulated-logging').readOnly).toBe(false);

    expect(await run.call('echo', { message: 'héllo\n"you"' })).toBe('Echo: héllo\n"you"');
    expect(JSON.parse(await run.call('get-structured-content', { location: 'Chicago' }))).toHaveProperty('humidity');
    expect(await run.call('get-tiny-image')).toEqual({
      text: expect.stringContaining('[image 1]'),
      images: [{ mediaType: 'image/png', base64: expect.stringMatching(/^iVBOR/) }],
    });
    expect(await run.call('get-resource-reference')).toMatch(/demo:\/\/\S+:\nResource 1/);
    expect(await run.call('get-resource-links', { count: 1 })).toMatch(/\]\(demo:\/\//);
    await expect(run.call('get-sum', { a: 'one' })).rejects.toThrow(/validation error/i);
  });

  test("one run sees nothing of another's session", async () => {
    const client = clientOf({ all: await start() });
    const [first, second] = [await client.open(), await client.open()];
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await second.call('toggle-simulated-logging')).toMatch(/^Started/);
    expect(await first.call('toggle-simulated-logging')).toMatch(/^Stopped/);
  });
});

describe('a program', () => {
  test('gets only the variables that are named for it, and their values are hidden in results', async () => {
    const env = { TOKEN: 'DOCS_TOKEN', MODE: { value: 'production' } };
    const variables = { DOCS_TOKEN: 'docs-secret-value', OPENAI_API_KEY: 'not for it' };
    const run = await clientOf({ all: { ...everything, env } }, { variables }).open();
    const seen = JSON.parse(await run.call('get-env'));
    expect(seen).toMatchObject({ TOKEN: '[redacted]', MODE: 'production' });
    expect(Object.keys(seen).filter((name) => !name.startsWith('DAIV_TREE_'))).toEqual([
      'PATH',
      'HOME',
      'TOKEN',
      'MODE',
    ]);
  });

  test('starts on the first call, in the home folder, and ends at close with all that it started', async () => {
    const home = tempDir({
      'server.mjs': `
        import { spawn } from 'node:child_process';
        import { appendFileSync } from 'node:fs';
        const stray = spawn('sleep', ['60'], { detached: true, stdio: 'ignore' });
        appendFileSync('pids', process.pid + ' ' + stray.pid + '\\n');
        console.log('a banner\\n{"level":"info"}');
        await import(${JSON.stringify(everything.args[0])});`,
    });
    const started = () =>
      readFileSync(join(home, 'pids'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => line.split(' ').map(Number));
    const client = clientOf(
      { all: { command: process.execPath, args: ['~/server.mjs'] } },
      { variables: { HOME: home } },
    );
    await (await client.open()).close();
    const run = await client.open();
    expect(started()).toHaveLength(1);

    await run.call('echo', { message: 'hi' });
    expect(started()[1]!.map(isRunning)).toEqual([true, true]);
    await run.close();
    expect(started()[1]!.map(isRunning)).toEqual([false, false]);
    await until(() => !started()[0]!.some(isRunning));
  });
});

describe('a server that fails', () => {
  test('costs only its own tools, and the reason says why', async () => {
    const down = await listen();
    await down.close();
    const run = await clientOf({
      crash: { command: process.execPath, args: ['-e', 'throw new Error("no licence")'] },
      down: { url: down.url },
      fine: { url: (await pinging()).url },
      locked: { url: (await listen((_, response) => response.writeHead(401).end())).url },
      missing: { command: 'no-such-program' },
      off: { command: 'no-such-program', enabled: 'no' },
      old: { url: (await listen((_, response) => response.writeHead(405).end())).url },
      pasted: { command: 'node', env: { KEY_ID: 'AKIA0123456789PASTED' } },
      remote: { device: 'laptop' },
      slow: { url: (await listen(() => {})).url, timeout_seconds: 0.2 },
      unset: { url: down.url, headers: { Authorization: 'Bearer DOCS_TOKEN' } },
    }).open();
    expect(run.names).toEqual(['mcp__fine__ping']);
    expect(Object.fromEntries(run.absent.map(({ server, reason }) => [server, reason]))).toEqual({
      crash: 'its program ended with exit code 1: Error: no licence',
      down: 'the connection failed: ECONNREFUSED',
      locked: 'it refused access (HTTP 401); check its headers',
      missing: 'the program "no-such-program" was not found',
      old: 'it answered HTTP 405; its url must be a Streamable HTTP endpoint, with no redirect',
      pasted: 'the variable named for KEY_ID is not set',
      remote: expect.stringContaining('on the device laptop'),
      slow: 'it did not answer within 0.2 s',
      unset: 'the variable DOCS_TOKEN, named for Authorization, is not set',
    });
  });

  test('is not asked by every run, and once it hangs, runs go on without waiting for it', async () => {
    let asked = 0;
    const { url } = await listen((_, response) => void (asked++ === 0 && response.writeHead(503).end()));
    const client = clientOf({ docs: { url } });
    await client.open();
    await client.open();
    expect(asked).toBe(1);
    moveClockOn();
    expect((await client.open()).absent).toEqual([{ server: 'docs', reason: 'it answered HTTP 503' }]);
    expect(asked).toBe(2);
  });

  test('in the middle of a call gives an error, and the next call works', async () => {
    const called = gate();
    const server = await serverWith((each) => {
      each.registerTool('ping', {}, () => says('pong'));
      each.registerTool('hang', {}, () => new Promise(() => called.open()));
    });
    const run = await clientOf({ docs: { url: server.url } }).open();
    const call = run.call('hang');
    await called.opened;
    server.drop();
    await expect(call).rejects.toThrow('The MCP server failed');
    expect(await run.call('ping')).toBe('pong');
  });
});

test('cancellation reaches the server', async () => {
  const [called, cancelled] = [gate(), gate()];
  const server = await serverWith((each) =>
    each.registerTool('hang', {}, ({ mcpReq }) => {
      mcpReq.signal.addEventListener('abort', cancelled.open);
      return new Promise(() => called.open());
    }),
  );
  const stop = new AbortController();
  const call = (await clientOf({ docs: { url: server.url } }).open()).call('hang', {}, stop.signal);
  await called.opened;
  stop.abort(new Error('stopped'));
  await expect(call).rejects.toThrow('stopped');
  await cancelled.opened;
});

test('headers are sent with the values of their variables', async () => {
  const server = await pinging();
  const headers = { Authorization: 'Bearer $DOCS_TOKEN', 'X-Team': { value: 7 } };
  await clientOf({ docs: { url: server.url, headers } }, { variables: { DOCS_TOKEN: 'abc' } }).open();
  expect(server.requests[0]).toMatchObject({ authorization: 'Bearer abc', 'x-team': '7' });
});

describe('a variable under env', () => {
  const variables = { SEARCH_KEY: 'se+cret&$&-value' };
  const env = { KEY: 'SEARCH_KEY', TEAM: { value: 'a/b' } };

  test('is filled into the url', async () => {
    const { url, server } = await pinging();
    const paths = new Set();
    server.on('request', (request) => paths.add(request.url));
    const run = await clientOf({ docs: { url: `${url}/$TEAM?key=$\{KEY}&$top=1`, env } }, { variables }).open();
    expect([run.names, [...paths]]).toEqual([['mcp__docs__ping'], ['/a/b?key=se%2Bcret%26%24%26-value&$top=1']]);
  });

  test("is filled into a program's arguments, but not a shell's, and stays hidden", async () => {
    const args = ['-e', 'console.error(process.argv.slice(1).join(" "))', '--', '--key=$KEY', `$\{TEAM}/c`];
    const { absent } = await clientOf(
      {
        program: { command: process.execPath, args: [...args, '$HOME', '$$KEY', '$1'], env },
        shell: { command: '/bin/sh', args: ['-c', `OWN=1; echo '$KEY' "$KEY" $OWN >&2`], env },
      },
      { variables: { ...variables, HOME: '/' } },
    ).open();
    expect(absent.map(({ reason }) => reason.split(': ')[1])).toEqual([
      '--key=[redacted] a/b/c / $KEY $1',
      '$KEY [redacted] 1',
    ]);
  });
});

test('names are legal and unique, and the filter leaves tools out', async () => {
  const names = ['a.b', 'a_b', 'a-b', 'b__c', 'c', 'x'.repeat(70), `${'x'.repeat(70)}y`];
  const { url } = await serverWith((server) => {
    for (const name of names) server.registerTool(name, {}, () => says(name));
  });
  const run = await clientOf({ a: { url }, a__b: { url }, 'Mes Données': { url } }).open();
  expect(new Set(run.names).size).toBe(3 * names.length);
  for (const name of run.names) expect(name).toMatch(/^mcp__[\w-]{1,59}$/);

  const filtered = await clientOf({ a: { url, tools: ['a*', 'c', '!a[.-]b'] }, b: { url, tools: '!*b*, !x*' } }).open();
  expect(filtered.names).toEqual(['mcp__a__a_b', 'mcp__a__c', 'mcp__b__c']);
});

test.each([
  [undefined, PRIVATE, true, false],
  [undefined, PUBLIC, false, false],
  [undefined, undefined, true, true],
  [['acme/*'], PRIVATE, true, true],
  [['acme/*'], PUBLIC, false, false],
  [['Acme/App'], PUBLIC, true, true],
  [['acme/app', '!acme/*'], PUBLIC, false, false],
  [['other/*'], PRIVATE, false, false],
  [[], PRIVATE, false, false],
])('repositories %j and %j: tools %s, agent %s', async (repositories, repository, hasTools, hasAgent) => {
  const agent = await serverWith((server) => {
    for (const name of ['run_agent', 'cancel_task', 'extra'])
      server.registerTool(name, { description: 'Codes.' }, () => says(''));
  });
  const run = await clientOf({
    docs: { url: (await pinging()).url, repositories },
    coder: { url: agent.url, repositories, tools: ['run_agent', 'extra'] },
  }).open(repository);
  expect(run.names).toEqual(hasTools ? ['mcp__docs__ping'] : []);
  expect(run.agents).toEqual(hasAgent ? [{ name: 'coder', title: 'other', description: 'Codes.' }] : []);
});
