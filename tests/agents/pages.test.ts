import type { Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Browser, press, see, startBrowser } from '../dashboard/browser.ts';
import { firstLink, urlOf } from '../dashboard/client.ts';
import { DETECTORS } from '../review/reviewers.ts';
import { type Bot, startBot } from '../support/bot.ts';
import { lacks } from '../support/servers.ts';

describe.skipIf(lacks('chromium'))("the dashboard's pages for subagents", () => {
  let bot: Bot;
  let browser: Browser;
  let page: Page;
  beforeAll(async () => {
    bot = await startBot('github', { settings: 'resource_access: { tools: [grep] }' });
    browser = await startBrowser(urlOf(bot));
    page = browser.page;
    await page.goto(await firstLink(bot));
    await page.waitForURL('setup');
  });
  afterAll(() => Promise.all([browser.close(), bot.close()]));

  async function rowsAt(path: string) {
    await page.goto(path);
    const rows = page.locator('.model-row strong');
    await rows.first().waitFor();
    return rows.allInnerTexts();
  }

  test('the Agent page has a row for each built-in subagent, and the review skill one for each detector', async () => {
    expect(await rowsAt('configuration/agent')).toEqual(['Main', 'Fallback', 'Max', 'general-purpose', 'explore']);
    expect((await rowsAt('skills/code-review/models')).sort()).toEqual(['code-review', ...DETECTORS]);
  });

  test('a model and Off in a row apply to the next run', async () => {
    await page.goto('configuration/agent');
    await page.getByRole('group', { name: 'explore effort' }).getByRole('radio', { name: 'Off' }).check();
    await page.getByLabel('explore model', { exact: true }).fill('anthropic:claude-haiku-5-5');
    await press(page, 'Save');
    await see(page, 'Saved.');
    const [view] = await bot.say(bot.forge.repository({ a: '' }).issue(), '/agents');
    expect(view).toMatch(/`explore` \|.*\| `anthropic:claude-haiku-5-5` \(operator\) \| off \(operator\)/);
  });

  test('a new agent has four empty slots, and only the grants of all agents, which cannot be switched off', async () => {
    expect(await rowsAt('settings/add-agent')).toEqual([
      'Primary',
      'Primary fallback',
      'Secondary',
      'Secondary fallback',
    ]);
    const granted = page.getByRole('checkbox', { checked: true });
    expect(await granted.locator('..').allInnerTexts()).toEqual([expect.stringMatching(/^grep\s*all agents/)]);
    expect(await granted.isDisabled()).toBe(true);
  });
});
