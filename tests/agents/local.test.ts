import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { mcpServersSchema } from '../../src/config/mcp.ts';
import { attend } from '../../src/runs/external.ts';
import { holder } from '../api/support.ts';
import { workspace } from '../external/support.ts';
import { clientOf, isRunning, says, serverWith } from '../mcp/support.ts';
import { calling } from '../support/agent.ts';
import { answers, startBot } from '../support/bot.ts';
import { startDaiv, until } from '../support/cli.ts';
import { type Script, startModel } from '../support/model/index.ts';
import { echo, play } from '../support/plays.ts';
import { tempDir } from '../support/temp.ts';

// Agents that are reached with no bridge.

const AWKWARD = `it's "$(touch pwned)" \`id\` $& \\n\nPROMPT; ünï 🙂 `;
const asks = (prompt: string) => play([calling('agent__coder', { prompt }), echo]);

async function botWith(coder: object, detach_seconds?: number) {
  const settings = { mcp_servers: { coder: { ...coder, repositories: ['acme/*'] } }, limits: { detach_seconds } };
  const bot = await startBot('github', { settings: JSON.stringify(settings) });
  onTestFinished(async () => {
    await bot.close();
    expect(bot.reset()).toEqual([]);
  });
  return { bot, repo: bot.forge.repository({ 'a.txt': 'a\n' }) };
}

test('a quick task is answered in the same turn, and so is its failure', async () => {
  const { bot, repo } = await botWith(workspace().overStdio(), 20);
  bot.model.script = asks(AWKWARD);
  expect(await bot.say(repo.issue(), '@daiv ask')).toEqual([
    expect.stringMatching(/`coder` \(external\): .* s, answered/),
  ]);
  expect(bot.model.calls).toHaveLength(2);
  expect(JSON.parse(bot.model.calls[1]!.results[0]!).args).toEqual([AWKWARD]);

  bot.model.script = asks('fail');
  expect(await bot.say(repo.issue(), '@daiv ask')).toEqual([expect.stringMatching(/^coder failed: .*out of credit/s)]);
});

test('a long task detaches with nothing configured', async () => {
  const { bot, repo } = await botWith(workspace().overStdio());
  const issue = repo.issue();
  bot.model.script = asks('wait');
  await issue.comment('@daiv ask');
  const answer = await until(() => answers(issue).find((text) => text.includes('1 delegation')));
  expect(answer).toMatch(/^The task goes on in the background/);
});

test('a turn that is interrupted while it waits for a task joins it again', async () => {
  const place = workspace();
  const { bot, repo } = await botWith((await place.overHttp()).settings, 20);
  const issue = repo.issue();
  bot.model.script = asks('wait');
  await issue.comment('@daiv ask');
  await place.pids();
  await bot.stop();
  place.write({ finish: '' });
  await bot.start();
  await bot.idle();
  expect(answers(issue)).toEqual([expect.stringMatching(/^finished\s.*1 delegation/s)]);
  expect([place.starts(), bot.model.calls.length]).toEqual([1, 2]);
});

test('a task that is stopped before it is sent is simply cancelled', async () => {
  const settings = { coder: workspace().overStdio() };
  const outcome = await attend({
    ...{
      id: 't1',
      agent: 'coder',
      prompt: 'wait',
      mcp: clientOf(settings).mcp,
      servers: mcpServersSchema.parse(settings),
    },
    ...{ startedAt: Date.now(), emit() {}, signal: AbortSignal.abort(), kills: () => true },
  });
  expect(outcome).toEqual({ status: 'cancelled' });
});

test('late results cannot start one another for ever', async () => {
  let started = 0;
  const server = await serverWith((server) => {
    server.registerTool('run_agent', {}, async () => {
      // Ends only once the turn that started it has gone on without it.
      const turn = ++started;
      await until(() => bot.model.calls.length >= 2 * turn);
      return says('Not yet.');
    });
    server.registerTool('cancel_task', {}, () => says('Cancelled.'));
  });
  const { bot, repo } = await botWith({ url: server.url }, 0.001);
  bot.model.script = (call) => (call.results[0] ? echo(call) : calling('agent__coder', { prompt: 'Again.' }));
  const api = await holder(bot);
  const job = await api.ended(await api.start(repo.path, 'Keep asking.'));
  expect(job.result).toContain('20 background tasks have already followed');
  expect(started).toBe(20);
});

describe('on the command line', () => {
  async function start(args: string[], script: Script = () => 'Done.') {
    const [place, model] = [workspace(), await startModel(script)];
    const settings = {
      agents: { researcher: { title: 'Researcher', description: 'Researches.', grants: { tools: ['grep'] } } },
      mcp_servers: { coder: place.overStdio('--title', 'Codex'), away: { device: 'laptop' } },
      limits: { detach_seconds: 0.001 },
    };
    const DAIV_CONFIG = join(tempDir({ 'daiv.yml': JSON.stringify(settings) }), 'daiv.yml');
    const daiv = startDaiv(args, { env: { ...model.env('anthropic'), DAIV_CONFIG } });
    onTestFinished(async () => void (await Promise.all([daiv.kill(), model.close()])));
    return { place, daiv };
  }

  test('daiv agents --json has defined and external agents, and the servers that are absent', async () => {
    const { agents, absent } = JSON.parse((await (await start(['agents', '--json'])).daiv.ended).stdout);
    expect(agents.slice(-2)).toMatchObject([
      { name: 'researcher', title: 'Researcher', kind: 'defined', file: null, modelSource: 'main', tools: ['grep'] },
      { name: 'coder', kind: 'external', file: null, title: 'Codex', model: null },
    ]);
    expect(absent).toEqual([{ server: 'away', reason: expect.stringContaining('on the device laptop') }]);
  });

  test('daiv run waits for a task, and shows its status', async () => {
    const { place, daiv } = await start(['run', 'Ask.'], asks('wait'));
    await place.pids();
    place.write({ '.status': 'Running the tests\n' });
    await daiv.logged(/Running the tests/);
    place.write({ finish: '' });
    expect(await daiv.ended).toMatchObject({ code: 0, stdout: 'finished\n' });
  });

  test('Ctrl-C kills the agent and its child', async () => {
    const { place, daiv } = await start(['run', 'Ask.'], asks('wait'));
    const pids = await place.pids();
    expect(await daiv.kill('SIGINT')).toMatchObject({ code: 1, stderr: expect.stringContaining('Cancelled') });
    expect(pids.filter(isRunning)).toEqual([]);
  });
});
