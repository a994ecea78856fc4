import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { expect, it, onTestFinished } from 'vitest';
import { openDatabase } from '../../src/store/database.ts';
import { answers, PLATFORMS, startBot } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

it.each(PLATFORMS)('a restored backup repeats no answer that %s has had since it was taken', async (platform) => {
  const bot = await startBot(platform);
  onTestFinished(bot.close);
  const issue = bot.forge.repository({ 'a.txt': 'a\n' }).issue();
  const { open, opened } = gate();
  bot.model.script = () => ({ text: 'Done.', after: opened });
  for (const state of ['running', 'waiting']) await issue.comment(`@daiv ${state}`);
  await until(() => bot.model.calls.length === 1);
  const backup = join(tempDir(), 'daiv.db');
  const live = new Sqlite(join(bot.dataDir, 'daiv.db'), { timeout: 5000 });
  onTestFinished(() => void live.close());
  live.exec(`VACUUM INTO '${backup}'`);
  open();
  await bot.idle();
  await bot.stop();

  const dataDir = tempDir();
  copyFileSync(backup, join(dataDir, 'daiv.db'));
  const restored = (await openDatabase({ dataDir, log: memoryLog().log })).sql;
  onTestFinished(() => restored.destroy());
  await restored.updateTable('runs').set({ available_at: 0 }).execute();
  bot.env.DAIV_DATA_DIR = dataDir;
  await bot.start();
  const unfinished = restored.selectFrom('runs').select('id').where('finished_at', 'is', null);
  await until(async () => (await unfinished.execute()).length === 0);
  expect([answers(issue), bot.model.calls.length]).toEqual([['Done.', 'Done.'], 4]);
});
