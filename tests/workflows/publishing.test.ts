import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { answers, type Bot, PLATFORMS, promptOf, startBot, subagentFile } from '../support/bot.ts';
import { bash, echo, isDescribing, play, write } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';
import { tempDir } from '../support/temp.ts';

const fix = write('a.txt', 'fixed\n');

/** `a.txt` after doing what the answer says with its patch. */
function applied(answer: string, before: string) {
  const dir = tempDir({ 'a.txt': before });
  const block = `${/\n```\w*\n(.*?)\n```/s.exec(answer)![1]}\n`;
  const input = answer.includes('base64 -d') ? gunzipSync(Buffer.from(block, 'base64')) : block;
  execFileSync('git', ['apply'], { cwd: dir, input });
  return readFileSync(join(dir, 'a.txt'), 'utf8');
}

describe.each(PLATFORMS)('publishing on %s', (platform) => {
  let bot: Bot;
  const repository = (files = {}) => bot.forge.repository({ 'a.txt': 'old\n', ...files });
  const ci = platform === 'github' ? '.github/workflows/ci.yml' : '.gitlab-ci.yml';
  /** A step that lets something happen while the agent works. */
  const meanwhile = (happen: () => unknown) => async () => {
    await happen();
    return 'Done.';
  };
  beforeAll(async () => {
    bot = await startBot(platform);
  });
  afterEach(() => expect(bot.reset()).toEqual([]));
  afterAll(() => bot.close());

  it('implements at once under daiv-auto, on the max model under daiv-max, with one run for both labels', async () => {
    const repo = repository();
    const issue = repo.issue({ labels: ['daiv-max'] });
    bot.model.script = play([fix, 'Done.']);
    await issue.label('daiv-auto');
    await issue.label('daiv');
    await bot.idle();
    expect(answers(issue)).toEqual([expect.stringMatching(/^Done\.\n\nOpened/)]);
    expect(bot.model.calls[0]!.model).toBe('claude-opus-5-5');
    expect(repo.requests()[0]!.description).toContain('No tests ran');
    bot.model.script = play([write('b.txt', 'b\n'), 'Done.']);
    expect(await bot.say(issue, '@daiv and b')).toEqual([expect.stringContaining('Pushed')]);
  });

  it('only plans when daiv-auto was put there by someone who may not approve', async () => {
    const issue = repository().issue();
    await issue.label('daiv-auto', { author: 'reader' });
    await bot.idle();
    await issue.label('daiv');
    await bot.idle();
    expect(answers(issue)).toEqual([expect.stringContaining('To approve the plan')]);
  });

  it('updates the same request from later runs, and opens another once that is closed', async () => {
    const repo = repository();
    const issue = repo.issue();
    bot.model.script = play([fix, 'Done.']);
    await bot.say(issue, '@daiv fix it');
    bot.model.script = play([
      { calls: [{ name: 'read_file', input: { path: 'a.txt' } }] },
      (call) => write('b.txt', call.results[0]!),
      'Done.',
    ]);
    expect(await bot.say(issue, '@daiv and b')).toEqual([expect.stringMatching(/Pushed \w+ to [#!]\d/)]);
    expect(repo.read('fix/it', 'b.txt')).toContain('fixed');
    await repo.requests()[0]!.close();
    bot.model.script = play([fix, 'Done.']);
    await bot.say(issue, '@daiv again');
    expect(repo.requests().map(({ sourceBranch }) => sourceBranch)).toEqual(['fix/it', 'fix/it-2']);
  });

  it.each(['main', 'release/1.0', '--force', 'a:refs/heads/main', ''])(
    'never pushes to a branch that the model calls %j',
    async (branch) => {
      const repo = repository();
      bot.model.script = play([fix, 'Done.'], { branch });
      await bot.say(repo.issue({ title: 'It breaks' }), '@daiv fix it');
      expect(repo.branches()).toEqual(['daiv/1-it-breaks', 'main']);
    },
  );

  it("opens the request into .daiv.yml's default_branch", async () => {
    const repo = repository({ '.daiv.yml': 'default_branch: next' });
    repo.commit({ 'next.txt': 'x\n' }, { branch: 'next' });
    bot.model.script = play([fix, 'Done.']);
    await bot.say(repo.issue(), '@daiv fix it');
    expect([repo.requests()[0]!.targetBranch, repo.read('fix/it', 'next.txt')]).toEqual(['next', 'x\n']);
  });

  it.each([
    ['LF', 'old\n', 'fixed\n'],
    ['CRLF', 'old\r\n', 'fixed\r\n'],
  ])("gives a patch for a fork's branch called main, and pushes nothing (%s)", async (_, before, after) => {
    const repo = repository({ 'a.txt': before });
    const request = repo.request({ files: { 'b.txt': 'b\n' }, fork: true, branch: 'main', author: 'stranger' });
    bot.model.script = play([fix, 'Done.']);
    const [answer] = await bot.say(request, '@daiv fix it');
    expect(applied(answer!, before)).toBe(after);
    expect([repo.branches(), repo.log('main').length]).toEqual([['main'], 1]);
    bot.model.script = () => 'Yes.';
    await bot.say(request, '@daiv is it in?');
    expect(promptOf(bot.model.calls.at(-1))).toContain('Your files hold only what was pushed.');
  });

  if (platform === 'github')
    it('mints a fresh token when the old one expires between the edit and the push', async () => {
      const repo = repository();
      bot.model.script = play([fix, meanwhile(bot.forge.expireTokens)]);
      expect(await bot.say(repo.issue(), '@daiv fix it')).toEqual([expect.stringContaining('Opened')]);
    });

  it('replays its change when a person pushes meanwhile', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    bot.model.script = play([fix, meanwhile(() => request.push({ 'c.txt': 'c\n' }))]);
    await bot.say(request, '@daiv fix it');
    expect(
      repo
        .log('work')
        .slice(0, 3)
        .map(({ files }) => files),
    ).toEqual([['a.txt'], ['c.txt'], ['b.txt']]);
  });

  it('pushes to a side branch, and explains, when that push conflicts', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    bot.model.script = play([fix, meanwhile(() => request.push({ 'a.txt': 'theirs\n' }))]);
    expect(await bot.say(request, '@daiv fix it')).toEqual([
      expect.stringMatching(/pushed to `work` meanwhile.*Opened/s),
    ]);
    expect([repo.read('work', 'a.txt'), repo.read('fix/it', 'a.txt')]).toEqual(['theirs\n', 'fixed\n']);
    expect(repo.requests()[1]!.targetBranch).toBe('work');
  });

  it('does not bring back a branch that was deleted meanwhile', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    bot.model.script = play([fix, meanwhile(() => execFileSync('git', ['-C', repo.dir, 'branch', '-D', 'work']))]);
    await bot.say(request, '@daiv fix it');
    expect([repo.branches(), repo.read('fix/it', 'b.txt')]).toEqual([['fix/it', 'main'], undefined]);
  });

  it('describes a private submodule and an LFS pointer as what they are, and leaves both alone', async () => {
    const pointer = (size: number) =>
      `version https://git-lfs.github.com/spec/v1\noid sha256:${'a'.repeat(64)}\nsize ${size}\n`;
    const repo = repository({
      '.gitattributes': '*.psd filter=lfs diff=lfs merge=lfs -text\n',
      '.gitmodules': `[submodule "lib"]\n\tpath = lib\n\turl = ${bot.forge.url}/acme/private.git\n`,
      'art.psd': pointer(1),
    });
    const request = repo.request({ files: { 'art.psd': pointer(2) }, branch: 'work' });
    const clone = tempDir();
    const git = (...args: string[]) =>
      execFileSync('git', ['-C', clone, '-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args]);
    git('clone', '-q', '-b', 'work', repo.dir, '.');
    git('update-index', '--add', '--cacheinfo', `160000,${'b'.repeat(40)},lib`);
    git('commit', '-qm', 'Bump lib');
    git('push', '-q');
    await request.push({ 'b.txt': 'b\n' });
    bot.model.script = play([fix, 'Done.']);
    await bot.say(request, '@daiv fix it');
    expect(promptOf(bot.model.calls[0])).toMatch(/art\.psd \(modified, Git LFS pointer.*lib \(added, submodule\)/s);
    expect(repo.log('work')[0]!.files).toEqual(['a.txt']);
  });

  it('names a protected branch as the cause, and keeps the work', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    repo.protect('work');
    bot.model.script = play([fix, 'Done.']);
    expect(await bot.say(request, '@daiv fix it')).toEqual([
      expect.stringMatching(/`work` was refused.*protected.*Opened/is),
    ]);
    expect(repo.read('fix/it', 'a.txt')).toBe('fixed\n');
  });

  it('pushes all but a change to CI configuration, which it posts as a patch', async () => {
    const repo = repository();
    bot.model.script = play([fix, write(ci, 'steps: []\n'), 'Done.']);
    const [answer] = await bot.say(repo.issue(), '@daiv fix it');
    expect(answer).toMatch(/Opened.*does not push changes to CI.*\+steps: \[\]/s);
    expect(repo.log('fix/it')[0]!.files).toEqual(['a.txt']);
  });

  it('commits a typo fix alone on a request that edits .agents/', async () => {
    const repo = repository({ '.agents/subagents/a.md': subagentFile({ name: 'a' }) });
    const request = repo.request({ files: { '.agents/subagents/a.md': subagentFile({ name: 'b' }) }, branch: 'work' });
    bot.model.script = play([fix, 'Done.']);
    await bot.say(request, '@daiv fix the typo');
    expect(repo.log('work')[0]!.files).toEqual(['a.txt']);
  });

  if (platform === 'gitlab') {
    it('waits for GitLab to see the branch', async () => {
      const repo = repository();
      repo.lagBranches(1);
      bot.model.script = play([fix, 'Done.']);
      expect(await bot.say(repo.issue(), '@daiv fix it')).toEqual([expect.stringContaining('Opened')]);
    });

    it('pushes nothing for a confidential issue or an internal note', async () => {
      const repo = repository();
      bot.model.script = play([fix, 'Done.']);
      const [answer] = await bot.say(repo.issue({ confidential: true }), '@daiv fix it');
      expect(applied(answer!, 'old\n')).toBe('fixed\n');
      bot.model.script = play([fix, echo]);
      expect(await bot.say(repo.issue(), '@daiv fix it', { internal: true })).toEqual([
        expect.stringContaining('no tool called write_file'),
      ]);
      expect(repo.branches()).toEqual(['main']);
    });
  }

  it("takes none of a closed fork's commits into a new request", async () => {
    const repo = repository();
    const request = repo.request({ files: { [ci]: 'theirs\n' }, fork: true, branch: 'main', author: 'stranger' });
    await request.close();
    bot.model.script = play([fix, 'Done.']);
    await bot.say(request, '@daiv fix it');
    expect([repo.read('fix/it', 'a.txt'), repo.read('fix/it', ci)]).toEqual(['fixed\n', undefined]);
  });

  it('brings back no commit that was force-pushed away', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'secret.env': 'x\n' }, branch: 'work' });
    bot.model.script = play([
      fix,
      meanwhile(() => request.push({ 'secret.env': null, 'a.txt': 'theirs\n' }, { amend: true })),
    ]);
    expect(await bot.say(request, '@daiv fix it')).toEqual([
      expect.stringMatching(/does not hold the commit.*\+fixed/s),
    ]);
    expect(repo.branches()).toEqual(['main', 'work']);
  });

  it('opens a new request when the one that it works on ends meanwhile', async () => {
    const repo = repository();
    const request = repo.request({ files: { 'b.txt': 'b\n' }, branch: 'work' });
    bot.model.script = play([fix, meanwhile(request.close)]);
    await bot.say(request, '@daiv fix it');
    expect([repo.read('work', 'a.txt'), repo.requests()[1]!.targetBranch]).toEqual(['old\n', 'main']);
  });

  it('lets no commit message skip CI or close another issue', async () => {
    const repo = repository();
    const body = 'Fixes #1. Closes #1, #41 and resolves: acme/other#42. cc @all\n\nskip-checks: true';
    bot.model.script = play([fix, 'Done.'], { subject: 'fix: it [skip [ci skip]ci]', body });
    await bot.say(repo.issue(), '@daiv fix it');
    expect(repo.log('fix/it')[0]!.message).toBe('fix: it\n\nFixes #1. see #1, #41 and see: acme/other#42. cc all');
  });

  it('posts the patch when the platform refuses the request', async () => {
    const repo = repository();
    bot.forge.failNext(/POST .*\/(pulls|merge_requests)$/, 403);
    bot.model.script = play([fix, 'Done.']);
    const [answer] = await bot.say(repo.issue(), '@daiv fix it');
    expect(answer).toContain('Publishing failed');
    expect(applied(answer!, 'old\n')).toBe('fixed\n');
  });

  describe.skipIf(lacks('bwrap'))('after commands', () => {
    it('leaves out what they left behind, but never an edited file', async () => {
      const repo = repository();
      bot.model.script = play([fix, bash('echo x > run.log; echo y > made.txt'), 'Done.'], {
        by_products: ['run.log', 'a.txt'],
      });
      const [answer] = await bot.say(repo.issue(), '@daiv fix it');
      expect(repo.log('fix/it')[0]!.files).toEqual(['a.txt', 'made.txt']);
      expect(answer).toMatch(/1 by-product.*run\.log/s);
      expect(repo.requests()[0]!.description).not.toContain('No tests ran');
    });

    it('describes and pushes nothing when they changed nothing', async () => {
      const repo = repository();
      bot.model.script = play([bash('git log --oneline | wc -l; git status --short'), echo]);
      expect(await bot.say(repo.issue(), '@daiv how many commits?')).toEqual(['1\n[Exit code 0]']);
      expect(bot.model.calls.filter(isDescribing)).toEqual([]);
    });
  });
});

describe('an operator who allows changes to CI', () => {
  it('is told which permission the App lacks, and keeps the work', async () => {
    const bot = await startBot('github', { settings: 'publishing: { push_ci_changes: true }' });
    const change = async () => {
      bot.model.script = play([write('.github/workflows/ci.yml', 'steps: []\n'), 'Done.']);
      return (await bot.say(bot.forge.repository({ a: 'a\n' }).issue(), '@daiv fix CI'))[0];
    };
    try {
      expect(await change()).toMatch(/^Done\.\n\nOpened #\d+\.$/);
      bot.forge.withhold('workflows');
      expect(await change()).toMatch(/refused.*workflows.*permission.*\+steps: \[\]/s);
    } finally {
      await bot.close();
    }
  });
});
