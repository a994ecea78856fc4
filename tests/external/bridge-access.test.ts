import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { never } from '../mcp/support.ts';
import { daiv } from '../support/cli.ts';
import { tempDir } from '../support/temp.ts';
import { setUp } from './devices.ts';

test("only a device's key opens the bridge's routes, and only for its own requests", async () => {
  const { device, keys, devices, startServers } = await setUp({});
  const { url } = await startServers();
  const post = (route: string, key: string, body: object) =>
    fetch(`${url}/api/bridge/${route}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  const [api, other] = [
    await keys.create({ name: 'ci', kind: 'api' }),
    await keys.create({ name: 'other', kind: 'device' }),
  ];
  const poll = { instance: randomUUID(), servers: [], holding: [], quietMs: 0, greeting: 'first' };
  expect([
    (await post('poll', api, poll)).status,
    (await post('report', '', {})).status,
    (await post('poll', other, {})).status,
  ]).toEqual([401, 401, 400]);

  await devices.send({ id: 'r', device, body: {}, startWithinMs: 60_000 });
  expect(await (await post('poll', other, poll)).json()).toEqual({ device: 'other', start: [], stop: [] });
  await post('report', other, { instance: poll.instance, id: 'r', statuses: [], reply: { value: 'forged' } });
  expect(await devices.wait({ id: 'r', device }, { patienceMs: 0, signal: never })).toMatchObject({ status: 'lost' });
});

test.each([
  [undefined, {}, "Cannot read the bridge's file"],
  ['mcp_servers: {}', {}, 'no server to offer'],
  [
    'mcp_servers: { a: { command: x, repositories: [a/b] } }',
    {},
    "mcp_servers.a.repositories: this belongs in the server's settings",
  ],
  ['mcp_servers: { a: { command: x } }', {}, 'Set DAIV_BRIDGE_URL'],
  ['mcp_servers: { a: { command: x } }', { DAIV_BRIDGE_KEY: 'daiv_api_1' }, 'DAIV_BRIDGE_KEY is not valid'],
])('the file %j with %j is refused', async (text, env, message) => {
  const HOME = tempDir(text === undefined ? {} : { '.config/daiv/bridge.yml': text });
  expect(await daiv(['bridge'], { env: { HOME, ...env } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});
