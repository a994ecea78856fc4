import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { userMessage } from '../../src/agent/events.ts';
import { runAgent } from '../../src/agent/loop.ts';
import { mainAgent } from '../../src/runs/main-agent.ts';
import { loadProject } from '../../src/runs/project.ts';
import { toolName } from '../../src/subagents/delegation.ts';
import { fileTools } from '../../src/tools/files.ts';
import { writeTodos } from '../../src/tools/write-todos.ts';
import { folderFiles } from '../../src/workspace/folder.ts';
import { localGit } from '../../src/workspace/git.ts';
import { calling, startRun } from '../support/agent.ts';
import { promptOf, subagentFile } from '../support/bot.ts';
import { gate, until } from '../support/cli.ts';
import type { Move, Script, SeenCall } from '../support/model/index.ts';
import { TOOLS } from '../support/project.ts';
import { tempDir } from '../support/temp.ts';

const isMain = (call: SeenCall) => call.messages[0]!.text === 'The conversation.';
const briefingOf = (call: SeenCall) => call.messages[0]!.text;
const general = (...prompts: string[]) => calling('agent__general-purpose', ...prompts.map((prompt) => ({ prompt })));

/** The main agent makes one move, and then answers with the results. */
async function start(move: Move, subagent: Script, { files = {}, settings: text = '' } = {}) {
  const context = await startRun(
    (call) => (isMain(call) ? (call.results.length > 0 ? call.results.join('|') : move) : subagent(call)),
    text,
  );
  const { settings, run } = context;
  const root = tempDir(files);
  const project = await loadProject(folderFiles(root), { settings, choice: {}, tools: TOOLS });
  const { read, write } = fileTools(root, localGit(process.env));
  const tools = [...read, ...write, writeTodos];
  const agent = mainAgent(
    {
      project,
      settings,
      tools,
      root: Promise.resolve(root),
      ownTools: [],
      situation: '',
      perform: async () => undefined,
    },
    run,
  );
  const outcome: Promise<any> = runAgent(
    agent,
    { session: 'main', history: [], prompt: userMessage('The conversation.') },
    run,
  );
  return { ...context, calls: context.model.calls, root, outcome };
}

describe('delegation', () => {
  it('starts no more of a flood of delegations once the cost limit is reached', async () => {
    const flood = general(...Array.from({ length: 60 }, (_, index) => `Task ${index}`));
    const { outcome, calls } = await start(flood, () => ({ text: 'Done.', usage: { output: 100_000 } }), {
      settings: 'limits: { run_cost_usd: 1 }',
    });
    expect(await outcome).toMatchObject({ status: 'stopped' });
    expect(calls.length).toBeLessThanOrEqual(1 + 8);
  });

  it('offers each subagent as a tool, with no catalogue in the system prompt', async () => {
    const files = {
      '.agents/subagents/a.md': subagentFile({ name: 'C#/.NET Janitor', description: 'Tidies. '.repeat(200) }),
    };
    const { outcome, calls } = await start('Done.', () => '', {
      files,
      settings: 'agent: { delegation_work_ratio_threshold: 0.25 }',
    });
    await outcome;
    expect(calls[0]!.tools.slice(TOOLS.length + 1)).toMatchObject([
      { name: 'agent__general-purpose', description: expect.stringContaining('at least 25%') },
      {
        name: 'agent__explore',
        parameters: { properties: { thoroughness: { enum: ['quick', 'medium', 'very thorough'] } } },
      },
      { name: expect.stringMatching(/^agent__c-net-janitor_\w{8}$/), description: 'Tidies. '.repeat(128) },
    ]);
    expect(calls[0]!.system).not.toMatch(/Janitor|Tidies/);
  });

  it('tells the main agent which work to hand over, to whom, and what a briefing holds', async () => {
    const { outcome, calls } = await start('Done.', () => '');
    await outcome;
    const descriptionOf = (name: string) => calls[0]!.tools.find((tool) => tool.name === name)!.description;
    expect(descriptionOf('agent__general-purpose')).toMatch(/research.*commands.*multi-step.*at least 60%/s);
    expect(descriptionOf('agent__explore')).toMatch(/find.*understand/s);
    expect(calls[0]!.system).toMatch(/changes yourself/);
    expect(calls[0]!.system).toMatch(/task.*context.*output/);
  });

  it("gives a file's subagent its body and AGENTS.md, and takes one prompt", async () => {
    const files = { 'AGENTS.md': 'Use tabs.', '.agents/subagents/free.md': subagentFile({ name: 'a' }, 'You sort.') };
    const { outcome, calls } = await start(calling('agent__a', { prompt: 'Sort.' }), () => 'Sorted.', { files });
    await outcome;
    expect(Object.keys((calls[0]!.tools.at(-1)!.parameters as any).properties)).toEqual(['prompt']);
    expect(calls[1]!.system).toMatch(/^You sort\..*Use tabs\./s);
    expect(promptOf(calls[1])).toBe('Sort.');
  });

  it('shows a defined agent as a tool with its description and one prompt, and keeps its instructions to it', async () => {
    const settings = 'agents: { mail-triage: { description: Sorts mail., instructions: Never reply. } }';
    const { outcome, calls } = await start('Done.', () => '', { settings });
    await outcome;
    const { name, description, parameters } = calls[0]!.tools.at(-1)!;
    expect([name, description]).toEqual(['agent__mail-triage', 'Sorts mail.']);
    expect(Object.keys((parameters as any).properties)).toEqual(['prompt']);
    expect(calls[0]!.system).not.toContain('mail');
    expect(JSON.stringify(calls[0]!.body)).not.toContain('Never reply');
  });

  it('withholds general-purpose at a threshold of 1, and no other', async () => {
    const { outcome } = await start(general('x'), () => 'Ran.', {
      settings: 'agent: { delegation_work_ratio_threshold: 1 }\nagents: { own: { description: Helps. } }',
    });
    expect((await outcome).text).toMatch(/no tool called agent__general-purpose.*agent__explore.*agent__own/);
  });

  it('gives any names legal, distinct tool names', () => {
    const name = fc.oneof(
      fc.string({ unit: 'grapheme', minLength: 1, maxLength: 80 }),
      fc.stringMatching(/^[aA ._-]{1,3}$/),
    );
    fc.assert(
      fc.property(fc.uniqueArray(name), (names) => {
        for (const each of names) expect(toolName(each)).toMatch(/^agent__[\w-]{1,57}$/);
        expect(new Set(names.map(toolName)).size).toBe(names.length);
      }),
      { seed: 4 },
    );
  });

  it('gives explore only its briefing and its four tools, and refuses it any other', async () => {
    const { outcome, calls } = await start(
      calling('agent__explore', { prompt: 'Find it.', thoroughness: 'quick' }),
      ({ results }) =>
        results.join('|') || {
          calls: [...calling('write_file', { path: 'a', content: 'a' }).calls, ...general('Deeper.').calls],
        },
    );
    expect((await outcome).text).toMatch(/no tool called write_file.*no tool called agent__general-purpose/);
    expect(promptOf(calls[1])).toBe('Find it.\n\nThoroughness: quick');
    expect(calls[1]!.tools.map(({ name }) => name)).toEqual(['ls', 'read_file', 'glob', 'grep']);
    expect(calls.at(-1)!.messages).toHaveLength(3);
  });

  it('runs siblings at once, and loses none of their edits to one file', async () => {
    const { open, opened } = gate();
    let arrived = 0;
    const { outcome, root } = await start(
      general('a', 'b', 'c'),
      (call) => {
        if (call.results.length > 0) return briefingOf(call);
        if (++arrived === 3) open();
        const letter = briefingOf(call);
        return {
          ...calling('edit_file', { path: 'f', old_string: letter, new_string: letter.toUpperCase() }),
          after: opened,
        };
      },
      { files: { f: 'a b c' } },
    );
    expect((await outcome).text).toBe('a|b|c');
    expect(readFileSync(join(root, 'f'), 'utf8')).toBe('A B C');
  });

  it('holds siblings back until the first has begun to answer, so that they read its cache entry', async () => {
    const order: string[] = [];
    const { outcome } = await start(
      general('a', 'b'),
      async (call) => {
        order.push(`${briefingOf(call)} asked`);
        if (briefingOf(call) === 'b') return 'b';
        await new Promise((resolve) => setTimeout(resolve, 100));
        order.push('a begins');
        return { text: 'a', after: until(() => order.includes('b asked')) };
      },
      { files: { 'AGENTS.md': 'A rule. '.repeat(600) } },
    );
    await outcome;
    expect(order).toEqual(['a asked', 'a begins', 'b asked']);
  });

  it('turns a crash, a loop, too many turns and silence into errors, while a sibling goes on', async () => {
    const moves: Record<string, Script> = {
      crash: () => ({ stop: 'refusal' }),
      loop: () => calling('ls', { path: '.' }),
      turns: ({ messages }) => calling('glob', { pattern: `${messages.length}` }),
      silent: () => '',
      fine: () => 'The report.',
    };
    const { outcome, calls } = await start(
      general(...Object.keys(moves)),
      (call) => moves[call.messages[0]!.parts[0]!]!(call),
      { settings: 'limits: { turns: 6 }' },
    );
    expect((await outcome).text).toMatch(/failed.*\|.*repeating.*\|.*6 turns.*\|.*nothing.*\|The report\./);
    expect(
      calls
        .at(-1)!
        .messages.slice(2)
        .map(({ isError }) => Boolean(isError)),
    ).toEqual([true, true, true, true, false]);
  });

  it("serves a failing model from the main agent's fallback, at the fallback level", async () => {
    const files = {
      '.agents/subagents/a.md': subagentFile({ name: 'a', model: 'anthropic:claude-typo', thinking_level: 'high' }),
    };
    const { outcome } = await start(
      calling('agent__a', { prompt: 'Go.' }),
      ({ model, effort }) => (model === 'claude-typo' ? { fail: 'unknown-model' } : `${model} ${effort}`),
      {
        files,
        settings: 'agent: { fallback_thinking_level: low }',
      },
    );
    expect((await outcome).text).toBe('openai/gpt-6.1-sol low');
  });

  it('serves a configured model that fails from the same fallback', async () => {
    const { outcome, calls } = await start(
      calling('agent__explore', { prompt: 'Go.' }),
      ({ model }) => (model === 'claude-typo' ? { fail: 'unknown-model' } : model),
      { settings: 'models: { subagents: { explore: "anthropic:claude-typo" } }' },
    );
    expect((await outcome).text).toBe('openai/gpt-6.1-sol');
    expect(calls[1]!.model).toBe('claude-typo');
  });

  it('gives the caller one report, however many calls the subagent made', async () => {
    const { outcome, calls } = await start(
      general('Read them.'),
      ({ messages }) => {
        const step = messages.filter(({ role }) => role === 'assistant').length;
        return step < 3 ? { text: 'Reading on.', ...calling('read_file', { path: `${step}.txt` }) } : 'All alike.';
      },
      { files: { '0.txt': 'bulk', '1.txt': 'bulk', '2.txt': 'bulk' } },
    );
    await outcome;
    expect(promptOf(calls.at(-2)).match(/bulk/g)).toHaveLength(3);
    expect(calls.at(-1)!.results).toEqual(['All alike.']);
    expect(promptOf(calls.at(-1))).not.toMatch(/bulk|Reading on/);
  });

  it("counts subagents against the run's one cost limit", async () => {
    const { outcome, calls } = await start(general('a'), () => ({ text: 'Dear.', usage: { cost: 11 } }));
    expect(await outcome).toMatchObject({ status: 'stopped', reason: expect.stringContaining('$10.00') });
    expect(calls).toHaveLength(2);
  });
});
