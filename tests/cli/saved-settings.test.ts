import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { daiv, type Env } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { startModel } from '../support/model/index.ts';
import { lacks, startPostgres } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';

const [STOCK, SAVED] = ['claude-sonnet-5-5', 'claude-haiku-5-5'];

async function save(dataDir: string, url?: string) {
  const store = await openStore({ dataDir, url, log: memoryLog().log });
  await store.settings.add({ version: 1, fields: { 'agent.model': `anthropic:${SAVED}` }, by: 'ana' });
  await store.close();
}

/** The model that `daiv run` called, or else its error. */
async function modelOfRun(env: Env) {
  const model = await startModel(() => 'Hi.');
  onTestFinished(model.close);
  const { stderr } = await daiv(['run', 'Hello'], { env: { ...model.env('anthropic'), ...env } });
  return model.calls[0]?.model ?? stderr;
}

describe('what the dashboard has saved', () => {
  it('applies to a local run, under the environment', async () => {
    const DAIV_DATA_DIR = tempDir();
    await save(DAIV_DATA_DIR);
    expect(await modelOfRun({ DAIV_DATA_DIR })).toBe(SAVED);
    expect(await modelOfRun({ DAIV_DATA_DIR, DAIV_AGENT_MODEL_NAME: 'sonnet' })).toBe(STOCK);
  });

  it('is what daiv agents shows', async () => {
    const DAIV_DATA_DIR = tempDir();
    await save(DAIV_DATA_DIR);
    const { stdout } = await daiv(['agents', '--json'], { env: { DAIV_DATA_DIR, ANTHROPIC_API_KEY: 'a-test-key' } });
    const { agents } = JSON.parse(stdout);
    expect(agents).toContainEqual(expect.objectContaining({ name: 'general-purpose', model: `anthropic:${SAVED}` }));
  });

  it('stops the run when it cannot be read', async () => {
    const DAIV_DATA_DIR = tempDir({ 'daiv.db': 'no database' });
    expect(await modelOfRun({ DAIV_DATA_DIR })).toMatch(/^Cannot read the dashboard's settings from /);
  });

  it.skipIf(lacks('postgres'))("is read from the .env's PostgreSQL, and never from the shell's", async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.close);
    const DAIV_CONFIG = join(tempDir({ '.env': `DATABASE_URL=${postgres.url}` }), 'daiv.yml');
    expect(await modelOfRun({ DAIV_CONFIG })).toBe(STOCK);
    await save(tempDir(), postgres.url);
    expect(await modelOfRun({ DAIV_CONFIG })).toBe(SAVED);
    expect(await modelOfRun({ DATABASE_URL: postgres.url })).toBe(STOCK);
  });
});
