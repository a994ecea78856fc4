import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { answers, type Bot, type BotOptions, PLATFORMS, promptOf, startBot } from '../support/bot.ts';

describe.each(PLATFORMS)('failures on %s', (platform) => {
  let bot: Bot;
  const issueWith = (files = {}) => bot.forge.repository({ 'README.md': 'Hello\n', ...files }).issue();
  beforeAll(async () => {
    bot = await startBot(platform);
  });
  afterEach(() => expect(bot.reset()).toEqual([]));
  afterAll(() => bot.close());

  it('names the line of a broken .daiv.yml, and runs no agent on defaults', async () => {
    const issue = issueWith({ '.daiv.yml': 'models:\n  agent:\n\tmodel: opus\n' });
    expect(await bot.say(issue, '@daiv hello')).toEqual([
      expect.stringMatching(/\.daiv\.yml is not valid YAML: Tabs.*line 3/),
    ]);
    expect(await bot.say(issue, '/agents')).toEqual([expect.stringMatching(/`explore`.*not valid YAML/s)]);
    expect(bot.model.calls).toEqual([]);
  });

  it('says so when a fallback served for an unknown model', async () => {
    bot.model.script = ({ model }) => (model === 'claude-typo' ? { fail: 'unknown-model' } : `From ${model}.`);
    const [answer] = await bot.say(
      issueWith({ '.daiv.yml': 'models: { agent: { model: claude-typo } }' }),
      '@daiv hello',
    );
    expect(answer).toMatch(/^From claude-opus-5-5\..*1 model could not answer.*claude-typo/s);
  });

  it('answers once when every model fails, and the thread goes on', async () => {
    const issue = issueWith();
    bot.model.script = () => ({ fail: 'overloaded' });
    expect(await bot.say(issue, '@daiv first')).toEqual([
      expect.stringMatching(/This run failed.*claude-sonnet-5-5.*claude-opus-5-5/s),
    ]);
    bot.model.script = () => 'Back.';
    expect(await bot.say(issue, '@daiv second')).toEqual([expect.stringMatching(/^Back\./)]);
    expect(promptOf(bot.model.calls.at(-1)).match(/@daiv first/g)).toHaveLength(1);
  });

  it('tells a writer when git cannot fetch', async () => {
    const issue = issueWith();
    bot.forge.failNext(/info\/refs/, 403, { times: 3 });
    expect(await bot.say(issue, '@daiv hello')).toEqual([expect.stringMatching(/Nobody can use the bot here.*git/is)]);
    expect(await bot.say(issue, '@daiv hello')).toHaveLength(1);
    expect(bot.model.calls).toHaveLength(1);
  });

  it.each([
    ['is refused', 403, false],
    ['fails after it took effect', 502, true],
  ])('posts once, without a second model call, when posting %s', async (_, status, afterEffect) => {
    const issue = issueWith();
    bot.forge.failNext(/POST .*\/(comments|notes)$/, status, { afterEffect });
    await bot.say(issue, '@daiv hello');
    expect(answers(issue)).toHaveLength(1);
    expect(bot.model.calls).toHaveLength(1);
  });
});

describe('an operator’s mistakes and limits', () => {
  async function open(options: BotOptions) {
    const bot = await startBot('gitlab', options);
    onTestFinished(bot.close);
    return { bot, issue: () => bot.forge.repository({ a: 'a\n' }).issue() };
  }
  const dear = { output: 100_000 }; // a dollar

  it.each([
    [{ ANTHROPIC_API_KEY: 'a-wrong-key' }, /ANTHROPIC_API_KEY/],
    [{ ANTHROPIC_API_KEY: '' }, /No model provider is configured.*OPENROUTER_API_KEY/],
    [
      { DAIV_AGENT_MODEL_NAME: 'antropic:claude-opus-5-5' },
      /DAIV_AGENT_MODEL_NAME.*no provider called antropic.*anthropic:claude-opus-5-5/,
    ],
  ])('answers with the cause and the fix under %o', async (env, expected) => {
    const { bot, issue } = await open({ env });
    const replies = await bot.say(issue(), '@daiv hello');
    expect(replies).toEqual([expect.stringMatching(expected)]);
    expect(replies[0] + bot.log()).not.toContain('a-wrong-key');
  });

  it('logs the cause and the fix of a wrong platform token', async () => {
    const { bot } = await open({ env: { CODEBASE_GITLAB_AUTH_TOKEN: 'a-wrong-token' } });
    await expect.poll(bot.log).toMatch(/ERROR .*CODEBASE_GITLAB_AUTH_TOKEN/);
  });

  it("stops at the run's cost limit, and continues from there when asked", async () => {
    const { bot, issue } = await open({ settings: 'limits: { run_cost_usd: 1 }' });
    const subject = issue();
    bot.model.script = () => ({ text: 'Halfway.', calls: [{ name: 'ls', input: { path: '.' } }], usage: dear });
    expect(await bot.say(subject, '@daiv work')).toEqual([
      expect.stringMatching(/cost limit of \\\$1\.00.*`@daiv continue`.*Halfway\./s),
    ]);
    bot.model.script = () => 'Finished.';
    expect(await bot.say(subject, '@daiv continue')).toEqual(['Finished.']);
    expect(bot.model.calls[1]!.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user']);
  });

  it('counts what a run spent before a restart', async () => {
    const { bot, issue } = await open({ settings: 'limits: { run_cost_usd: 2 }' });
    const subject = issue();
    const step = (path: string) => ({ calls: [{ name: 'ls', input: { path } }], usage: dear });
    bot.model.script = ({ results }) => (results[0] ? { fail: 'silence' } : step('.'));
    await subject.comment('@daiv work');
    await expect.poll(() => bot.model.calls.length, { timeout: 20_000 }).toBe(2);
    await bot.stop();
    bot.model.script = () => step('./');
    await bot.start();
    await bot.idle();
    expect(answers(subject)).toEqual([expect.stringContaining('cost limit')]);
    expect(bot.model.calls).toHaveLength(3);
  });

  it('holds daily limits for a repository and overall', async () => {
    const { bot, issue } = await open({ settings: 'limits: { repository_daily_cost_usd: 1, daily_cost_usd: 2 }' });
    bot.model.script = () => ({ text: 'Done.', usage: dear });
    const first = issue();
    expect(await bot.say(first, '@daiv one')).toEqual(['Done.']);
    expect(await bot.say(first, '@daiv two')).toEqual([
      expect.stringMatching(/this repository reached its daily.*00:00 UTC/),
    ]);
    expect(await bot.say(issue(), '@daiv three')).toEqual(['Done.']);
    expect(await bot.say(issue(), '@daiv four')).toEqual([expect.stringContaining('the bot reached its daily')]);
    expect(bot.model.calls).toHaveLength(2);
  });
});
