import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import express from 'express';
import { afterAll, beforeAll, describe, onTestFinished } from 'vitest';
import { bridge } from '../../src/server/bridge.ts';
import { openDatabase } from '../../src/store/database.ts';
import { createDevices } from '../../src/store/devices.ts';
import { createKeys } from '../../src/store/keys.ts';
import { clientOf, listen } from '../mcp/support.ts';
import { type Env, startDaiv } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { lacks, startPostgres } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';

/** Each server and each worker has its own connection to the database and shares nothing else, as processes do. */
export async function setUp(mcp_servers: object, url?: string) {
  const dataDir = tempDir();
  const { log } = memoryLog();
  async function store() {
    const database = await openDatabase({ dataDir, url, log });
    onTestFinished(() => database.sql.destroy());
    return { keys: createKeys(database), devices: createDevices(database) };
  }
  const own = await store();
  const device = `laptop-${randomUUID().slice(0, 8)}`;
  const key = await own.keys.create({ name: device, kind: 'device' });

  /** Two servers behind one address, which take requests in turn. */
  async function startServers(port = 0, before: express.RequestHandler = (_, __, next) => next()) {
    const closing = new AbortController();
    const apps = [await store(), await store()].map((each) =>
      express().use(before, bridge({ ...each, log, closing: closing.signal })),
    );
    let turn = 0;
    const server = await listen((request, response) => void apps[turn++ % 2]!(request, response), port);
    return { ...server, closing };
  }

  function startBridge(address: string, env: Env = {}) {
    const dir = tempDir({
      'bridge.yml': JSON.stringify({ mcp_servers }),
      'daiv.yml': "the server's: [unclosed",
      '.env': `DAIV_BRIDGE_KEY=${key}\nDOCS_TOKEN=only-on-the-device`,
    });
    const process = startDaiv(['bridge', '--config', join(dir, 'bridge.yml')], {
      env: { DAIV_BRIDGE_URL: address, ...env },
    });
    onTestFinished(async () => void (await process.kill()));
    return process;
  }

  return {
    ...own,
    device,
    key,
    startServers,
    startBridge,
    async connected(address: string) {
      const process = startBridge(address);
      await process.logged(/Connected as/);
      return process;
    },
    worker: async (settings: object = { coder: { device } }, patienceMs?: number) =>
      clientOf(settings, { relay: (await store()).devices, patienceMs }),
  };
}

/** Declares the same tests on each database. */
export function onEachDatabase(declare: (setUpHere: (mcp_servers: object) => ReturnType<typeof setUp>) => void) {
  describe('on SQLite', () => declare(setUp));
  describe.skipIf(lacks('initdb', 'postgres'))('on PostgreSQL', () => {
    let postgres: Awaited<ReturnType<typeof startPostgres>>;
    beforeAll(async () => {
      postgres = await startPostgres();
    });
    afterAll(() => postgres.close());
    declare((mcp_servers) => setUp(mcp_servers, postgres.url));
  });
}
