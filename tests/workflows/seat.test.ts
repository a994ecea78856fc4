import { describe, expect, it } from 'vitest';
import { sharedBot } from '../review/reviewers.ts';
import { promptOf } from '../support/bot.ts';
import { bash, echo, play } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';

describe('an agent', () => {
  const { bot, open } = sharedBot('gitlab');

  it('is told of an argument that a tool lacks, and not that nothing matches', async () => {
    const calls = [
      { name: 'grep', input: { pattern: 'CHANGED', '-i': true } },
      { name: 'read_file', input: { path: 'app.ts', offset: 5, limit: 1, end_line: null } },
    ];
    bot.model.script = play([{ calls }, 'Done.']);
    await bot.say(open().request, '@daiv look');
    const { results, tools } = bot.model.calls.at(-1)!;
    expect(results).toEqual([expect.stringMatching(/^Not run.*"-i"/s), expect.stringMatching(/^5\tchanged 5/)]);
    expect(JSON.stringify(tools)).not.toContain('additionalProperties');
  });

  it('can ask for the CI status of the commit that it is told it has', async () => {
    const status = (call) => ({
      calls: [{ name: 'forge_pipeline', input: { commit: /<checkout [^>]*commit="(\w+)"/.exec(promptOf(call))![1] } }],
    });
    const { repo, request } = open();
    for (const subject of [repo.issue(), request]) {
      bot.model.script = play([status, echo]);
      expect(await bot.say(subject, '@daiv does CI pass?')).toEqual([expect.stringMatching(/^No CI has run on/)]);
    }
  });

  it.skipIf(lacks('bwrap'))('can diff a request against the commit that it is told is the base', async () => {
    const diff = (call) => bash(`git diff --name-only ${/<checkout [^>]*base="(\w+)"/.exec(promptOf(call))![1]}`);
    bot.model.script = play([diff, echo]);
    expect(await bot.say(open().request, '@daiv what changed?')).toEqual(['app.ts\n[Exit code 0]']);
  });
});
