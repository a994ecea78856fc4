import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { openStore } from '../../src/store/store.ts';
import { createGit } from '../../src/workspace/git.ts';
import { createMirrors } from '../../src/workspace/mirrors.ts';
import { until } from '../support/cli.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';
import { check } from './check.ts';
import { createDice } from './dice.ts';
import { modelScript } from './script.ts';
import { openStage } from './stage.ts';
import { sendTraffic } from './traffic.ts';

// A steady load on one `daiv serve`, which is watched through Linux's /proc.

const { values: flags } = parseArgs({
  args: process.argv.slice(3),
  options: {
    seed: { type: 'string', default: '1' },
    minutes: { type: 'string', default: '20' },
    rate: { type: 'string', default: '1' },
  },
});
const [seed, minutes, perSecond] = [Number(flags.seed), Number(flags.minutes), Number(flags.rate)];

const ROWS = 10;
const SAMPLES_PER_ROW = 12;
const MB = 2 ** 20;

/** How far each may rise in the second half. */
const ALLOWED_RISE = {
  ...{ 'RSS MB': 20, 'heap MB': 2, handles: 5, children: 1, 'temp files': 3 },
  ...{ 'trees MB': 1, 'mirrors MB': 1, 'database MB': 0.5, 'its log MB': 0.5 },
};

/** Retention is set in days. To see it at work, the soak does a second worker's upkeep with a tenth of its own length. */
const RETENTION_MS = (minutes * 60_000) / ROWS;

/** Resident memory depends on when the collector last ran. What is left after a collection does not. */
const PROBE = `process.on('SIGUSR2', () => { gc(); console.log(process.memoryUsage().heapUsed); });`;

const stage = await openStage('github');
const place = { dataDir: stage.dataDir, log: memoryLog().log };
const store = await openStore(place);
const mirrors = createMirrors({ ...place, git: createGit({ ...place, env: process.env }) });
try {
  const probe = join(tempDir({ 'probe.cjs': PROBE }), 'probe.cjs');
  const daiv = await stage.start(['serve'], { NODE_OPTIONS: `--expose-gc --require ${probe}` });
  stage.forge.webhookUrl = daiv.webhookUrl;
  stage.model.script = modelScript(createDice(seed, 'model'));

  async function sample() {
    const proc = (file: string) => readFileSync(`/proc/${daiv.pid}/${file}`, 'utf8');
    const rss = (Number(/VmRSS:\s*(\d+)/.exec(proc('status'))![1]) * 1024) / MB;
    daiv.output.stdout = '';
    process.kill(daiv.pid, 'SIGUSR2');
    return {
      'RSS MB': rss,
      'heap MB': Number(await until(() => daiv.output.stdout)) / MB,
      handles: readdirSync(`/proc/${daiv.pid}/fd`).length,
      children: proc(`task/${daiv.pid}/children`).split(' ').filter(Boolean).length,
      'temp files': sizesUnder(stage.tmp).length,
      'trees MB': megabytes('trees'),
      'mirrors MB': megabytes('mirrors'),
      'database MB': megabytes('daiv.db'),
      'its log MB': megabytes('daiv.db-wal'),
    };
  }
  const megabytes = (name: string) => sizesUnder(join(stage.dataDir, name)).reduce((sum, size) => sum + size, 0) / MB;

  const runs = new Map<string, { id: string; event_key: string }>();
  const noteRuns = async () => (await stage.runs()).map((run) => runs.set(run.id, run));
  async function tidy() {
    const before = Date.now() - RETENTION_MS;
    await noteRuns();
    await store.forget(before);
    await mirrors.removeUnused({ trees: before, mirrors: before });
  }

  const samples: Promise<Record<string, number>>[] = [];
  const timer = setInterval(() => samples.push(tidy().then(sample)), RETENTION_MS / SAMPLES_PER_ROW);
  const requests = Math.ceil(minutes * 60 * perSecond);
  console.log(
    `Sending ${requests} requests in ${minutes} minutes. The platform is a stand-in and the model is scripted.`,
  );
  const { threads } = await sendTraffic(stage.forge, createDice(seed, 'traffic'), { requests, perSecond });
  await stage.drain();
  clearInterval(timer);

  const taken = await Promise.all(samples);
  const rows = Array.from({ length: ROWS }, (_, row) =>
    lowest(taken.slice(row * SAMPLES_PER_ROW, (row + 1) * SAMPLES_PER_ROW)),
  );
  console.log(`Each row is the lowest of ${SAMPLES_PER_ROW} samples.`);
  console.table(Object.fromEntries(rows.map((row, index) => [`to minute ${((index + 1) * minutes) / ROWS}`, row])));
  const [middle, last] = [rows[ROWS / 2 - 1]!, rows.at(-1)!];
  await noteRuns();

  const problems = [
    ...Object.entries(ALLOWED_RISE).flatMap(([name, allowed]) =>
      last[name]! - middle[name]! > allowed ? [`${name} rose from ${middle[name]} to ${last[name]}`] : [],
    ),
    ...check(threads, [...runs.values()]).problems,
    ...stage.refused(),
  ];
  console.log(problems.join('\n') || 'Flat, and every request has one answer.');
  if (problems.length > 0) process.exitCode = 1;
} finally {
  await store.close();
  await stage.close();
}

/** The disk space of each file and folder. Any of them may go while it is counted. */
function sizesUnder(path: string): number[] {
  try {
    const stats = lstatSync(path);
    const inside = stats.isDirectory() ? readdirSync(path) : [];
    return [stats.blocks * 512, ...inside.flatMap((name) => sizesUnder(join(path, name)))];
  } catch (error) {
    if (existsSync(path)) throw error;
    return [];
  }
}

/** Work in hand raises a sample for a moment. A leak raises the lowest. */
function lowest(samples: Record<string, number>[]) {
  const least = (name: string) => Number(Math.min(...samples.map((sample) => sample[name]!)).toFixed(1));
  return Object.fromEntries(Object.keys(samples[0]!).map((name) => [name, least(name)]));
}
