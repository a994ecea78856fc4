import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { APP, CHANGED, reviewers, seatOf } from '../review/reviewers.ts';
import { type Bot, startBot } from '../support/bot.ts';
import { DAIV, gate, startDaiv } from '../support/cli.ts';
import { echo, play, toolNames } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';
import { type Browser, barriers, press, see, startBrowser, startChat } from './browser.ts';
import { clientOf, firstLink, keysCommand, urlOf } from './client.ts';

const HOSTILE = '<img src=x onerror="window.pwned=1"><script>window.pwned=1</script>';

test('the whole app is under 200 KB gzipped', () => {
  const dir = join(DAIV, '../dashboard/assets');
  const sizes = readdirSync(dir).map((file) => gzipSync(readFileSync(join(dir, file))).length);
  expect(sizes.length).toBeGreaterThan(1);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(200_000);
});

describe.skipIf(lacks('chromium'))('the pages', () => {
  let bot: Bot;
  let browser: Browser;
  let page: Page;
  beforeAll(async () => {
    bot = await startBot('gitlab', { workers: 1, env: { DAIV_AGENT_MAX_MODEL_NAME: 'opus' } });
    browser = await startBrowser(urlOf(bot));
    page = browser.page;
    await page.goto(await firstLink(bot));
  });
  afterEach(() => expect([...bot.reset(), ...browser.faults.splice(0)]).toEqual([]));
  afterAll(() => Promise.all([browser.close(), bot.close()]));

  const open = (name: string | RegExp) => page.getByRole('link', { name, exact: true }).click();
  const field = (label: string) => page.getByLabel(label, { exact: true });

  test('the first link opens on the checklist; after signing out it is spent, and a key signs in', async () => {
    await see(page, /Signed in to .* as/);
    expect(page.url()).toBe(`${urlOf(bot)}/dashboard/setup`);
    expect(await page.getByRole('listitem').filter({ hasText: 'Webhook' }).last().innerText()).toMatch(
      /Missing.*callbacks\/gitlab/s,
    );
    expect(await barriers(page)).toEqual([]);

    await press(page, 'Sign out');
    await see(page, 'Sign in to daiv');
    const response = await page.goto(await firstLink(bot));
    expect(response!.headers()['content-security-policy']).toMatch(/^default-src 'none';(?!.*(unsafe|upgrade))/);
    await see(page, 'That link has been used');
    expect(await barriers(page)).toEqual([]);

    await field('Dashboard key').fill((await keysCommand(bot, ['create', 'ana', '--dashboard'])).stdout);
    await press(page, 'Sign in');
    await see(page.locator('.account'), 'ana');
    expect(await page.evaluate('document.cookie')).toBe('');
  });

  test("a detector's new model and effort are used by the next review, on a separate worker", async () => {
    await page.keyboard.type('gs');
    await see(page, '/plan');
    expect(await barriers(page)).toEqual([]);
    await open('/code-review');
    await open('Models');
    expect(await field('cr-security model').getAttribute('placeholder')).toBe('Inherits anthropic:claude-sonnet-5-5');
    await field('cr-security model').fill('opus');
    await page.getByRole('option', { name: 'anthropic:claude-opus-5-5' }).click();
    await page
      .getByRole('group', { name: 'cr-security effort' })
      .getByRole('radio', { name: 'High', exact: true })
      .check();
    await press(page, 'Save');
    await see(page, 'Saved.');
    expect(await barriers(page)).toEqual([]);

    bot.model.script = reviewers();
    await bot.say(bot.forge.repository({ 'app.ts': APP }).request({ files: { 'app.ts': CHANGED } }), '/code-review');
    const used = Object.fromEntries(bot.model.calls.map((call) => [seatOf(call), `${call.model} ${call.effort}`]));
    expect(used).toMatchObject({ 'cr-security': 'claude-opus-5-5 high', 'cr-correctness': 'claude-sonnet-5-5 medium' });
  });

  test('a new agent is called with its grants, its description stays text, and a refused form keeps what was typed', async () => {
    await open('Agents');
    await open('Add an agent');
    await field('Id').fill('scribe');
    await field('Description').fill(HOSTILE);
    await field('Instructions').fill('You are the scribe.');
    await field('Primary model').fill('nowhere:small');
    await field('read_file').check();
    await press(page, 'Save');
    await see(page, 'there is no provider called nowhere');
    expect(await page.locator(':focus[aria-invalid=true]').inputValue()).toBe('nowhere:small');
    expect(await field('Description').inputValue()).toBe(HOSTILE);
    expect(await barriers(page)).toEqual([]);

    await field('Primary model').fill('anthropic:claude-haiku-5-5');
    await press(page, 'Save');
    await see(page.getByRole('list'), HOSTILE);
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
    expect(await barriers(page)).toEqual([]);

    bot.model.script = play([{ calls: [{ name: 'agent__scribe', input: { prompt: 'Write' } }] }, 'Written.', echo]);
    await startChat(page, bot.forge.repository({ a: '' }).path, 'Ask the scribe');
    await see(page.locator('.subsession'), 'Answered');
    await bot.idle();
    const scribe = bot.model.calls.find(({ system }) => system.startsWith('You are the scribe.'));
    expect([scribe?.model, toolNames(scribe)]).toEqual(['claude-haiku-5-5', ['read_file']]);
    expect(await page.evaluate('window.pwned')).toBeUndefined();
  });

  test("a locked value cannot be edited, and another person's save is not silently overwritten", async () => {
    await open('Agent');
    await see(page, 'Set by DAIV_AGENT_MAX_MODEL_NAME');
    expect(await field('Max model').isDisabled()).toBe(true);
    const ben = clientOf(bot);
    await ben.call('POST', '/session', { key: (await keysCommand(bot, ['create', 'ben', '--dashboard'])).stdout });
    await ben.save({ 'models.subagents.explore.model': 'opus' });

    await field('explore model').fill('anthropic:claude-haiku-5-5');
    await press(page, 'Save');
    await see(page, 'changed this while you were editing');
    expect(await barriers(page)).toEqual([]);
    expect((await ben.get('/settings')).values['models.subagents.explore.model']).toBe('opus');
    await press(page, 'Replace theirs with mine');
    await see(page, 'Saved.');
    expect((await ben.get('/settings')).values['models.subagents.explore.model']).toBe('anthropic:claude-haiku-5-5');
  });

  test('what is typed during a save stays, and Back asks before it drops it', async () => {
    await open('Skills');
    await open('Agent');
    const answer = gate();
    await page.route('**/api/settings', async (route) => {
      if (route.request().method() === 'PATCH') await answer.opened;
      await route.continue();
    });
    await field('Instructions').fill('Be brief.');
    await press(page, 'Save');
    await field('Instructions').fill('Be brief. Be kind.');
    answer.open();
    await page.getByRole('button', { name: 'Save', disabled: false }).waitFor();
    await page.unrouteAll();

    await Promise.all([
      page.waitForEvent('dialog').then((dialog) => dialog.dismiss()),
      page.evaluate('history.back()'),
    ]);
    await page.waitForURL('configuration/agent');
    await Promise.all([page.waitForEvent('dialog').then((dialog) => dialog.dismiss()), open('Runs')]);
    expect(await field('Instructions').inputValue()).toBe('Be brief. Be kind.');
    page.once('dialog', (dialog) => dialog.accept());
    await page.goBack();
    await see(page, '/plan');
  });

  test('a form waits behind the sign-in page, and can then be saved', async () => {
    await open('Agent');
    await field('Instructions').fill('Typed before the sign-in ended.');
    await keysCommand(bot, ['revoke', 'ana']);
    await press(page, 'Save');
    await see(page, 'Your sign-in has ended');
    expect(await field('Instructions').isVisible()).toBe(false);

    await field('Dashboard key').fill((await keysCommand(bot, ['create', 'ana', '--dashboard'])).stdout);
    await press(page, 'Sign in');
    await press(page, 'Save');
    await see(page, 'Saved.');
    expect([await field('Instructions').inputValue(), await page.title()]).toEqual([
      'Typed before the sign-in ended.',
      'Agent · daiv',
    ]);
  });

  test("the machine form's file and command bring a device online, and its server passes the test", async () => {
    await open('Tools');
    await open('Add an agent on a machine');
    const typed = {
      ...{
        Name: 'backend',
        Device: 'laptop',
        'Agent command': `echo 'Task: "PROMPT" #1'`,
        'Workspace folder': tempDir(),
      },
      ...{ Repositories: 'acme/*', Title: 'Echo', Description: 'Repeats: it.' },
    };
    for (const [label, value] of Object.entries(typed)) await field(label).fill(value);
    expect(await barriers(page)).toEqual([]);
    await press(page, 'Add it and show the commands');
    await see(page, 'Waiting for laptop');
    const [file, command] = await page.locator('pre').allInnerTexts();
    const env = Object.fromEntries([...command!.matchAll(/(\w+)=(\S+)/g)].map(([, name, value]) => [name, value]));
    const installed = file!.replace(/command: daiv\n( +)args:/, `command: ${process.execPath}\n$1args:\n$1  - ${DAIV}`);
    const bridge = startDaiv(['bridge', '--config', join(tempDir({ 'bridge.yml': installed }), 'bridge.yml')], { env });
    onTestFinished(async () => void (await bridge.kill()));
    await see(page, 'laptop is online');

    await open('Tools');
    await press(page, 'Test backend');
    await see(page, /Connected to an external agent, Echo.*Repeats: it\./);
    await see(page, 'Online');
    expect(await barriers(page)).toEqual([]);

    await open('Resource access');
    const server = page.getByRole('checkbox', { name: 'backend' });
    expect(await server.isDisabled()).toBe(true);
    await field('laptop').check();
    await server.check();
    await press(page, 'Save');
    await see(page, 'Saved.');
    expect(await barriers(page)).toEqual([]);
  });

  test('a server is added by its address, and a key is made and revoked', async () => {
    await open('Tools');
    await open('Add a server');
    await field('Name').fill('docs');
    await field('Address').fill(`${urlOf(bot)}/no-server-here`);
    expect(await barriers(page)).toEqual([]);
    await press(page, 'Save');
    await press(page, 'Test docs');
    await see(page, 'No connection');

    await open('API keys');
    await field('Name').fill('ci');
    await press(page, 'Make the key');
    await see(page, /^daiv_api_\w{48}$/);
    expect(await barriers(page)).toEqual([]);
    page.once('dialog', (dialog) => dialog.accept());
    await press(page, 'Revoke ci');
    await page.getByRole('button', { name: 'Revoke ci' }).waitFor({ state: 'detached' });
  });
});
