import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { redactor } from '../../src/base/secrets.ts';
import { openDatabase } from '../../src/store/database.ts';
import { createKeys } from '../../src/store/keys.ts';
import { daiv } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

test('a key is printed once, stored hashed, good for its own kind, and gone when revoked', async () => {
  const dataDir = tempDir();
  const run = (...args: string[]) => daiv(['keys', ...args], { env: { DAIV_DATA_DIR: dataDir } });
  const created = await run('create', 'CI', '--repositories', 'acme/{a,b}, other/*');
  expect(created).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^daiv_api_\w{48}\n$/),
    stderr: expect.stringContaining(`new database in ${dataDir}`),
  });
  const key = created.stdout.trim();
  expect(redactor([])(`key=${key}`)).toBe('key=[redacted]');
  for (const file of readdirSync(dataDir)) expect(readFileSync(join(dataDir, file)).includes(key.slice(9))).toBe(false);
  expect(await run('create', 'ci', '--device')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('already'),
  });
  expect((await run('create', 'laptop', '--device', '--repositories', 'a/b')).code).toBe(2);
  expect(await run('create', 'laptop', '--device')).toMatchObject({
    stdout: expect.stringMatching(/^daiv_device_/),
    stderr: '',
  });

  const database = await openDatabase({ dataDir, log: memoryLog().log });
  const keys = createKeys(database);
  expect(await keys.verify(key, 'api')).toMatchObject({ name: 'ci', repositories: ['acme/{a,b}', 'other/*'] });
  expect([await keys.verify(key, 'dashboard'), await keys.verify(`${key}0`, 'api')]).toEqual([undefined, undefined]);
  expect(JSON.parse((await run('list', '--json')).stdout)).toMatchObject([
    { name: 'ci', kind: 'api', lastUsedAt: expect.stringMatching(/Z$/) },
    { name: 'laptop', kind: 'device', repositories: null, lastUsedAt: null },
  ]);

  expect((await run('revoke', 'Ci')).code).toBe(0);
  expect(await keys.verify(key, 'api')).toBeUndefined();
  expect((await run('list')).stdout).toMatch(/^NAME .*\nlaptop +device +\S+ +never\n$/);
  expect((await run('revoke', 'ci')).code).toBe(1);
  await database.sql.destroy();
});
