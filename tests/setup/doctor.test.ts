import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/store/database.ts';
import { createSavedSettings } from '../../src/store/saved-settings.ts';
import { onBothDatabases } from '../store/backing.ts';
import { daiv, type Env } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { startModel } from '../support/model/index.ts';
import { lacks, startPostgres, startRedis } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';
import { BOT, platform } from './support.ts';

/** Gives one `status: message` for each thing that the named checks found. */
async function doctor(args: string, env: Env = {}, settings = '') {
  const DAIV_CONFIG = join(tempDir({ 'daiv.yml': settings }), 'daiv.yml');
  const { code, stdout } = await daiv(['doctor', '--json', ...args.split(' ')], { env: { DAIV_CONFIG, ...env } });
  const { ok, checks } = JSON.parse(stdout);
  const isHealthy = checks.every(({ status }) => status !== 'failed');
  expect([code, ok]).toEqual([isHealthy ? 0 : 1, isHealthy]);
  const found = checks.filter(({ check, status }) => check !== 'settings' || status !== 'ok');
  return found.map(({ status, message }) => `${status}: ${message}`) as string[];
}

const like = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

function programs(scripts: Record<string, string>) {
  const dir = tempDir(
    Object.fromEntries(Object.entries(scripts).map(([name, line]) => [name, `#!/bin/sh\n${line}\n`])),
  );
  for (const name of Object.keys(scripts)) chmodSync(join(dir, name), 0o755);
  return dir;
}

test('a healthy installation passes, with one call to each model and nothing written', async () => {
  const [github, gitlab, model] = await Promise.all([platform('github'), platform('gitlab'), startModel(() => 'OK')]);
  onTestFinished(model.close);
  gitlab.repository({});
  const home = tempDir();
  const env = {
    ...github.env,
    ...gitlab.env,
    ...model.env('anthropic'),
    ...model.env('openai'),
    HOME: home,
    DAIV_EXTERNAL_URL: BOT,
  };
  const everything = resolve('node_modules/@modelcontextprotocol/server-everything/dist/index.js');
  const settings = `
models: { skills: { plan: "openai:gpt-6.1-terra" }, aliases: { quick: haiku } }
mcp_servers: { everything: { command: ${process.execPath}, args: [${everything}], tools: [echo] } }`;

  const found = await doctor('node git store queue github gitlab models mcp', env, settings);
  expect(found.filter((line) => !line.startsWith('ok'))).toEqual([]);
  expect(found).toEqual(expect.arrayContaining(like(/everything offers 1 tool/, /opus-5-5 answered one real call/)));
  expect(model.calls.map((call) => call.model).sort()).toEqual([
    ...['claude-haiku-5-5', 'claude-opus-5-5', 'claude-sonnet-5-5', 'gpt-6.1-terra'],
  ]);
  expect([...github.requests, ...gitlab.requests].filter(({ method }) => method !== 'GET')).toEqual([]);
  expect([readdirSync(home), model.rejections]).toEqual([[], []]);
});

onBothDatabases((empty) => {
  test('what the dashboard has saved is checked too', async () => {
    const [backing, model] = await Promise.all([empty(), startModel(() => 'OK')]);
    onTestFinished(model.close);
    const env = { ...backing.env, ...model.env('anthropic') };
    expect((await doctor('models mcp', env)).filter((line) => !line.startsWith('ok'))).toEqual([]);

    const database = await openDatabase({ ...backing, log: memoryLog().log });
    onTestFinished(() => database.sql.destroy());
    const saves = [
      { 'agent.model': 'anthropic:claude-replaced' },
      { 'agent.model': 'anthropic:claude-saved', 'mcp_servers.laptop': { device: 'laptop', server: 'files' } },
    ];
    for (const [index, fields] of saves.entries())
      await createSavedSettings(database).add({ version: index + 1, fields, by: 'someone' });
    const found = await doctor('models mcp', env);
    expect(found).toEqual(expect.arrayContaining(like(/^ok: .*claude-saved answered/, /laptop is not checked/)));
    expect(found.join()).not.toContain('claude-replaced');
  });
});

test('a database that cannot be read leaves the other settings checked', async () => {
  const DAIV_DATA_DIR = tempDir({ 'daiv.db': 'no database'.repeat(100) });
  expect(await doctor('mcp', { DAIV_DATA_DIR })).toEqual(like(/^warning: What the dashboard has saved/, /^ok/));
});

test('with nothing configured it says what to do, as text', async () => {
  const { code, stdout } = await daiv(['doctor'], { env: { PATH: tempDir() } });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^failed +git +git was not found\. Install git 2\.35/m);
  expect(stdout).toMatch(/sandbox +Agents have no bash tool/);
  expect(stdout).toMatch(/^warning +github +Not connected.*daiv setup github/m);
  expect(stdout).toMatch(/^failed +models +No model provider/m);
  expect((await daiv(['doctor', 'nonsense'])).code).toBe(2);
});

test.each([
  ['2.34.9', 'failed'],
  ['2.9.5', 'failed'],
  ['2.35.0', 'ok'],
  ['2.100.1 (Apple Git-154)', 'ok'],
])('git %s is %s', async (version, status) => {
  const PATH = programs({ git: `echo 'git version ${version}'` });
  expect(await doctor('git', { PATH })).toEqual(like(new RegExp(`^${status}`)));
});

test('bad settings are a failure like any other', async () => {
  expect(await doctor('node', {}, 'limits: { turns: many }')).toEqual(like(/^failed: .*limits\.turns/));
  const [line] = await doctor('queue', { REDIS_URL: 'redis://:pass/word@127.0.0.1' });
  expect(line).toMatch(/^failed: REDIS_URL.*percent-encode/);
  expect(line).not.toContain('pass/word');
  expect(await doctor('github', { CODEBASE_GITHUB_APP_ID: '1' })).toEqual(like(/^failed: .*WEBHOOK_SECRET/));
});

test('no check hangs on a server or a program that never answers', async () => {
  const server = createServer((socket) => socket.on('error', () => {})).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const at = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = {
    PATH: programs({ git: 'exec /bin/sleep 20' }),
    ...{ DATABASE_URL: `postgres://daiv@${at}/daiv`, REDIS_URL: `redis://${at}` },
    ...{ CODEBASE_GITHUB_URL: `http://${at}`, CODEBASE_GITHUB_TOKEN: 't', CODEBASE_GITHUB_WEBHOOK_SECRET: 's' },
    ...{ CODEBASE_GITLAB_URL: `http://${at}`, CODEBASE_GITLAB_AUTH_TOKEN: 't', CODEBASE_GITLAB_WEBHOOK_SECRET: 's' },
  };
  const settings = `
providers: { local: { base_url: "http://${at}/v1" } }
agent: { model: "local:qwen" }
mcp_servers: { docs: { url: "http://${at}/mcp" } }`;
  const found = await doctor('git store queue github gitlab models mcp --timeout 1', env, settings);
  expect(found.filter((line) => line.startsWith('failed'))).toEqual(
    like(
      /git on the PATH/,
      /DATABASE_URL/,
      /REDIS_URL/,
      /GITHUB_URL/,
      /GITLAB_URL/,
      /local:qwen did not/,
      /mcp_servers\.docs/,
    ),
  );
});

test('GitHub: each thing that the App lacks, with the page that adds it', async () => {
  const fake = await platform('github');
  const problems = async (env = {}, settings = '') =>
    (await doctor('github', { ...fake.env, ...env }, settings)).filter((line) => !line.startsWith('ok'));
  Object.assign(fake.app, { org: 'acme', unaccepted: ['checks'] });
  fake.app.permissions.contents = 'read';
  fake.app.events = fake.app.events.filter((event) => !['issues', 'status'].includes(event));
  fake.withhold('workflows');
  await fake.repository({}).issue().comment('lost');
  expect(await problems({}, 'publishing: { push_ci_changes: true }')).toEqual(
    like(
      /^failed: .*Contents \(read and write\), the permission Workflows.*the event Issues\..*organizations\/acme\/settings\/apps\/daiv-bot\/permissions$/,
      /^warning: .*the event Status/,
      /^failed: .*has not accepted the permission Checks \(read and write\)\. .*installations\/500$/,
      /^warning: The last delivery .*failed to connect/,
    ),
  );
  fake.app.isSuspended = true;
  expect((await problems({ DAIV_EXTERNAL_URL: 'https://moved.example.com' })).slice(2)).toEqual(
    like(/suspended/, /^failed: .*not https:\/\/moved/),
  );
  fake.app.isInstalled = false;
  expect(await problems()).toContainEqual(expect.stringMatching(/^failed: .*installations\/new$/));
});

test("GitHub: a token's scopes", async () => {
  const fake = await platform('github', { auth: 'token' });
  expect(await doctor('github', fake.env)).toEqual(like(/^ok: Signed in as daiv-bot/));
  fake.app.scopes = ['read:org', 'public_repo'];
  expect(await doctor('github', fake.env)).toEqual(like(/^ok/, /^failed: .*the scope repo/));
  fake.app.scopes = undefined;
  expect(await doctor('github', fake.env)).toEqual(like(/^ok/, /^warning: .*fine-grained/));
});

test("GitLab: the token's scopes, expiry and role", async () => {
  const fake = await platform('gitlab');
  fake.repository({});
  fake.setRole('daiv-bot', 'read');
  Object.assign(fake.instance, {
    scopes: ['api'],
    expiresAt: new Date(Date.now() + 3 * 86_400_000).toISOString().slice(0, 10),
  });
  expect(await doctor('gitlab', fake.env)).toEqual(
    like(/^ok/, /^warning: .*write_repository/, /^warning: .*expires/, /^failed: .*Developer/),
  );
  fake.expireTokens();
  expect(await doctor('gitlab', fake.env)).toEqual(like(/^failed: .*Create a new token/));
});

test('a wrong key, a model that cannot be built and an MCP server that cannot start', async () => {
  const model = await startModel(() => 'OK');
  onTestFinished(model.close);
  const env = { ...model.env('anthropic'), ANTHROPIC_API_KEY: 'a-wrong-key-of-some-length' };
  const settings = 'models: { subagents: { mine: "nowhere:x" } }\nmcp_servers: { docs: { command: no-such-program } }';
  const found = await doctor('models mcp', env, settings);
  expect(found).toEqual(
    expect.arrayContaining(
      like(/^failed: models\.subagents\.mine/, /^failed: .*sonnet.*ANTHROPIC_API_KEY/, /^failed: docs .*not found/),
    ),
  );
  expect(found.join()).not.toContain(env.ANTHROPIC_API_KEY);
});

async function schemaStates(dataDir: string, url?: string) {
  const store = async () => (await doctor('store', { DAIV_DATA_DIR: dataDir, DATABASE_URL: url }))[1];
  const before = [await store(), await store()];
  const database = await openDatabase({ dataDir, url, log: memoryLog().log });
  const current = await store();
  await sql`INSERT INTO kysely_migration VALUES ('9999-future', '2099')`.execute(database.sql);
  await database.sql.destroy();
  return [...before, current, await store()];
}

test('SQLite is neither created nor migrated', async () => {
  const states = await schemaStates(join(tempDir(), 'data'));
  expect(states).toEqual(like(/will be created/, /will be created/, /^ok: .*current/, /^failed: .*newer version/));
  const damaged = tempDir({ 'daiv.db': 'This is not a database.'.repeat(100) });
  expect(await doctor('store', { DAIV_DATA_DIR: damaged })).toEqual(like(/^ok/, /^failed: .*restore/));
  expect([readdirSync(damaged), readFileSync(join(damaged, 'daiv.db')).length]).toEqual([['daiv.db'], 2300]);
  expect(await doctor('store', { DAIV_DATA_DIR: join(damaged, 'daiv.db/data') })).toEqual(like(/^failed: .*is a file/));
});

describe.skipIf(lacks('postgres', 'redis-server'))('with PostgreSQL and Redis', () => {
  test('they are read, and a stopped one is named', async () => {
    const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
    const env = { DATABASE_URL: postgres.url, REDIS_URL: redis.url };
    try {
      const states = await schemaStates(tempDir(), postgres.url);
      expect(states).toEqual(like(/migrations will run/, /migrations will run/, /^ok: .*current/, /^failed: .*newer/));
      expect(await doctor('queue', env)).toEqual(like(/^ok: Redis \d/));
    } finally {
      await Promise.all([postgres.close(), redis.close()]);
    }
    expect(await doctor('store queue', env)).toEqual(
      like(/^failed: .*ECONNREFUSED.*DATABASE_URL/, /^failed: .*ECONNREFUSED.*REDIS_URL/),
    );
  });
});
