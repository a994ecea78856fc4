import assert from 'node:assert/strict';
import { answers, type Bot } from '../tests/support/bot.ts';
import type { FakeRepository } from '../tests/support/forge/index.ts';
import { tempDir } from '../tests/support/temp.ts';
import { git, project, range, sources, withBot } from './fixtures.ts';
import { comment } from './interfaces.ts';
import { medians, now, type Options, repeat, type Timing, timed, timing, usageOf } from './measure.ts';
import { ms, type Row } from './report.ts';

const WARM_UP = 5;
const SECONDS = 2;

/** Each run must learn the default branch's tip, since only that may configure the bot. This is the plain way. */
async function idleFetch(bot: Bot, repo: FakeRepository) {
  const dir = tempDir();
  await git(dir, 'clone', '--quiet', '--bare', `${bot.forge.url}/${repo.path}.git`, '.');
  return medians(await repeat(SECONDS / 4, () => timed(() => git(dir, 'fetch', '--quiet', 'origin', 'main'))));
}

const describe = ({ wallMs, ownMs }: Timing) => `${ms(wallMs)}, of which ${ms(ownMs)} its own`;

async function measure(bot: Bot, repo: FakeRepository, sample: () => Promise<Timing>) {
  for (const _ of range(WARM_UP)) await sample();
  await usageOf(bot);
  const samples = await repeat(SECONDS, sample);
  const { cpuMs, processes } = await usageOf(bot);
  const ours = { ...medians(samples), cpuMs: cpuMs / samples.length, processes: processes / samples.length };
  const fetch = await idleFetch(bot, repo);
  const baseline = `a \`git fetch\` that finds nothing new: ${describe(fetch)}`;
  return { ours, result: describe(ours), baseline, figures: { ...ours, samples: samples.length, fetch } };
}

const PLACES = {
  'an issue': (repo: FakeRepository) => repo.issue(),
  'a request': (repo: FakeRepository) => repo.request({ files: sources(10, 1) }),
};

/** One row for an issue and one for a request, whose commits must be fetched too. */
function inEachPlace(
  name: string,
  options: Options,
  row: (bot: Bot, repo: FakeRepository, place: keyof typeof PLACES) => Promise<Row>,
) {
  return withBot(name, options, async (bot) => {
    const repo = bot.forge.repository(project(), { isPublic: true });
    return [await row(bot, repo, 'an issue'), await row(bot, repo, 'a request')];
  });
}

export const quickAnswer = (options: Options) =>
  inEachPlace('quick-answer', options, async (bot, repo, place) => {
    const { ours, result, ...row } = await measure(bot, repo, async () => {
      const subject = PLACES[place](repo);
      const { start, end } = await comment(bot, subject, '/agents');
      assert.match(answers(subject).join(), /specialist-0/);
      return timing(start, end);
    });
    const calls = bot.model.calls.length;
    return {
      measure: `\`/agents\` on ${place}, from webhook to posted reply`,
      result: `${result}; ${calls} model calls`,
      ...row,
      target: { text: 'under 100 ms of its own; no model call', isMet: ours.ownMs < 100 && calls === 0 },
    };
  });

export const firstRequest = (options: Options) =>
  inEachPlace('first-request', options, async (bot, repo, place) => {
    const { ours, ...row } = await measure(bot, repo, async () => {
      const arrivals: number[] = [];
      bot.model.script = () => {
        arrivals.push(now());
        return 'Done.';
      };
      const { start } = await comment(bot, PLACES[place](repo), '@daiv what does this do?');
      assert.equal(arrivals.length, 1);
      return timing(start, arrivals[0]!);
    });
    return {
      measure: `Webhook to first model request, on ${place}`,
      ...row,
      target: { text: 'under 150 ms', isMet: ours.wallMs < 150 },
    };
  });
