import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { APP, CHANGED, finding, packOf, report, reviewers, seatOf } from '../review/reviewers.ts';
import { daiv, type Env, startDaiv, until } from '../support/cli.ts';
import { startForge } from '../support/forge/index.ts';
import { BASIC, mirrored, repository } from '../support/git.ts';
import { type Script, startModel } from '../support/model/index.ts';
import { tempDir, writeFiles } from '../support/temp.ts';

const RULES = '.agents/review-rules.md';
const BUG = 'const last = items[items.length];';
const BUGGY = CHANGED.replace('changed 5', BUG);

let model: Awaited<ReturnType<typeof startModel>>;
let repo: ReturnType<typeof repository>;
let head: string;
beforeAll(async () => {
  model = await startModel(reviewers());
  repo = repository();
  repo.commit({ 'app.ts': APP, [RULES]: 'An old rule.' });
  head = repo.commit({ 'app.ts': BUGGY });
  repo.commit({ 'later.ts': 'FUTURE\n', [RULES]: 'A FUTURE rule.', 'AGENTS.md': 'FUTURE advice.' });
  repo.commit({ 'app.ts': BUGGY.replace(BUG, 'const last = items[FUTURE];') });
  repo.git('commit', '--amend', '--message=Fix the FUTURE');
});
afterEach(() => expect(model.rejections.splice(0)).toEqual([]));
afterAll(() => model.close());

function start(args: string[], script: Script = reviewers(), env: Env = {}) {
  model.script = script;
  model.calls.length = 0;
  return startDaiv(['eval', ...args], { cwd: repo.dir, env: { ...model.env('anthropic'), ...env } });
}

async function json(args: string[], script?: Script, env?: Env) {
  const { code, stdout, stderr } = await start([...args, '--json'], script, env).ended;
  expect(stdout, stderr).not.toBe('');
  return { code, stderr, ...JSON.parse(stdout) };
}

/** The flags for a file of cases, each of which is the bug at line 5 unless it says otherwise. */
function cases(...listed: object[]) {
  const all = listed.map((fields) => ({ head, expect: 'app.ts:5', ...fields }));
  return ['--cases', join(tempDir({ 'cases.json': `\uFEFF${JSON.stringify(all)}` }), 'cases.json')];
}

const outcomes = ({ cases }) => cases.map(({ results }) => results.map(({ outcome }) => outcome).join());
const PLAIN = ['--detectors', 'plain'];

describe('daiv eval', () => {
  it('reviews the commit behind a fix with nothing from later, and leaves the checkout alone', async () => {
    const everything = () =>
      readdirSync(repo.dir, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => [parentPath, name, readFileSync(join(parentPath, name), 'base64')]);
    const before = everything();
    const looks = [
      { name: 'grep', input: { pattern: 'FUTUR[E]|items' } },
      { name: 'ls', input: { path: '.' } },
      { name: 'read_file', input: { path: join(repo.dir, 'later.ts') } },
      { name: 'read_file', input: { path: '../.git/objects/info/alternates' } },
    ];
    const { code, stdout, stderr } = await start(['--from-history', '3'], (call) =>
      seatOf(call) === 'cr-correctness' && call.results.length === 0
        ? { calls: looks }
        : reviewers([finding(8), finding(9)])(call),
    ).ended;

    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/Found 1 of 3 cases.*Estimate: \$\d.* to \$\d.*\[1\/1\]/s);
    expect(stdout).toMatch(new RegExp(`^${head.slice(0, 7)} Change +hit +1 +\\$0\\.\\d+ `, 'm'));
    expect(stdout).toMatch(/Hits +1 of 1 \(100%\)\n95% interval +21% to 100%.*would hit 50% .*small sample/s);
    expect(model.calls.find(({ results }) => results.length > 0)!.results).toEqual([
      expect.stringContaining(BUG),
      expect.not.stringContaining('later.ts'),
      expect.stringContaining('outside the repository'),
      expect.stringContaining('outside the repository'),
    ]);
    expect(model.calls[0]!.system).toContain('An old rule.');
    expect(JSON.stringify(model.calls.map(({ body }) => body))).not.toContain('FUTURE');
    expect(everything()).toEqual(before);
  });

  it('saves what it traced without calling a model, runs that file, and never overwrites it', async () => {
    const file = join(tempDir(), 'new/cases.yml');
    const dry = await json(['--from-history', '1', '--save', file, '--dry-run']);
    expect([dry.code, model.calls.length]).toEqual([0, 0]);
    expect(dry.cases).toMatchObject([{ head, expect: [{ path: 'app.ts', line: 5 }], note: 'Fix the FUTURE' }]);

    const real = await json(['--cases', file, '--repo', tempDir()]);
    expect(outcomes(real)).toEqual(['miss']);
    // The scripted model counts a token for four characters, and caches nothing.
    const { cacheReadTokens, cacheWriteTokens } = dry.estimate.low;
    expect((cacheReadTokens + cacheWriteTokens) / real.usage.inputTokens).toBeCloseTo(4 / 3.5, 1);
    expect((await start(['--from-history', '1', '--save', file]).ended).stderr).toContain(`${file} exists.`);
  });

  it('names bad cases and runs the rest', async () => {
    const result = await json([
      ...PLAIN,
      ...cases(
        { head: 'nowhere' },
        { expect: 'other.ts:1' },
        { expect: 'app.ts:41' },
        { base: 'main' },
        { repository: 'missing' },
        { repository: '.' },
        { repository: 'git@example.invalid:a/b.git' },
        {},
      ),
    ]);
    expect([result.code, outcomes(result)]).toEqual([1, ['miss']]);
    expect(result.badCases.map(({ name, reason }) => `${name}: ${reason}`).join('\n')).toMatch(
      /1: head: there is no commit nowhere.*\n.*not touch other.ts.*\n.*only 40 lines.*\n.*already holds head.*\n.*is not a folder.*\n.*not a git repository.*\n.*https:/,
    );
  });

  it('scores by place: a removed line counts where it was, and a sprawling finding by its start', async () => {
    const { dir, commit } = repository();
    commit({ 'app.ts': APP });
    const head = commit({ 'app.ts': APP.replace('line 30\n', '').replace(/^/, 'new\n'.repeat(9)) });
    const found = [finding(30, { side: 'old' }), finding(30), finding(1, { end_line: 45 }), finding(39, { path: 'x' })];
    const args = [...cases({ repository: dir, head, expect: 'app.ts:39' }), ...PLAIN, '--within', '0'];
    const { findings } = (await json(args, () => report(...found.map((each, id) => ({ ...each, title: `${id}` })))))
      .cases[0].results[0];
    expect(findings.map(({ hit }) => hit)).toEqual([true, false, false]);
  });

  it('fetches an address with no credentials, or with the bot’s on its platform', async () => {
    const { origin, server, remote } = await mirrored();
    origin.git('pull', repo.dir, 'main');
    const sent: unknown[] = [];
    server.intercept = ({ headers }) => {
      sent.push(headers.authorization);
      headers.authorization = `Basic ${BASIC}`;
    };
    const forge = await startForge('gitlab');
    onTestFinished(() => forge.close());
    const hosted = forge.repository({ 'app.ts': APP });
    const request = hosted.request({ files: { 'app.ts': CHANGED } });
    const listed = cases(
      { repository: remote.url, head: 'HEAD~2' },
      { repository: `${forge.url}/${hosted.path}`, head: `refs/merge-requests/${request.number}/head` },
    );
    const result = await json([...listed, ...PLAIN], () => report(finding(5)), forge.env);
    expect([result.badCases, outcomes(result)]).toEqual([[], ['hit', 'hit']]);
    expect(new Set(sent)).toEqual(new Set([undefined]));
  });

  it.each([[[]], [['--from-history', '0']], [['--from-history', '1', '--compare', 'modle=x']]])(
    'exits 2 for %j',
    async (args) => expect((await daiv(['eval', ...args])).code).toBe(2),
  );
});

describe('a comparison', () => {
  function withRules(rules: string) {
    const dir = tempDir();
    repo.git('clone', '.', dir);
    writeFiles(dir, { [RULES]: rules });
    return ['--repo', dir, '--compare', ...PLAIN];
  }
  const byRule: Script = ({ system }) => (system.includes('Check indexes') ? report(finding(5)) : report());

  it("sets the work tree's rules against the default branch's", async () => {
    const { code, stdout } = await start([...cases({}), ...withRules('Check indexes.')], byRule).ended;
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /^A: .*the rules of origin\/HEAD\nB: .*the work tree's rules\n.*case 1 +miss .* hit .*gained/s,
    );
    expect(stdout).toContain('Too close to call: B gained 1 hit and lost 0');
    expect(stdout).toContain('Rules written after these bugs');
  });

  it.each([BUG, 'const last=items[FUTURE]'])('does not count a case when later rules quote %s', async (quote) => {
    const result = await json([...cases({ fix: 'main' }), ...withRules(`Check indexes: \`${quote}\``)], byRule);
    expect(result.cases).toMatchObject([{ counted: false, quoted: expect.stringContaining('const last') }]);
    expect([outcomes(result), result.comparison.gained]).toEqual([['miss,hit'], 0]);
  });

  it('says beforehand when the two settings are the same', async () => {
    const { stdout } = await start([...cases({}), '--compare', '--dry-run']).ended;
    expect(stdout).toContain('would review 1 of 1 case in the same way');
  });

  it('sets the detectors against one plain pass on another model, with no cache between them', async () => {
    const args = [...cases({}), '--compare', 'detectors=plain,model=anthropic:claude-haiku-5-5'];
    const refuting = reviewers([finding(5)], { moves: { plain: report(finding(5)) }, judge: () => ({ keep: false }) });
    const result = await json(args, refuting);
    expect(result.cases[0].results).toMatchObject([
      { outcome: 'miss', reason: expect.stringContaining('dropped (refuted') },
      { outcome: 'hit' },
    ]);
    const [first, last] = [model.calls[0]!, model.calls.at(-1)!];
    expect([model.calls.length, seatOf(last), last.model]).toEqual([8, 'plain', 'claude-haiku-5-5']);
    expect(packOf(last)).toBe(packOf(first));
    expect(new Set(model.calls.map(({ system }) => system.split('\n')[0])).size).toBe(2);
  });
});

describe('an unfinished review', () => {
  it.each(['cr-security', 'Verifier'])('is no miss when %s fails, and no fallback stands in', async (seat) => {
    const failing = reviewers([finding(30)], { moves: { [seat]: { fail: 'unknown-model' } } });
    const { code, stdout } = await start(cases({}), failing, { DAIV_AGENT_FALLBACK_MODEL_NAME: 'anthropic:other' })
      .ended;
    expect(code).toBe(1);
    expect(stdout).toMatch(/case 1 +incomplete .*not counted.*did not finish.*No case counts/s);
    expect(model.calls.map((call) => call.model)).not.toContain('other');
  });

  it('stops at one cost limit for all the cases, and totals only whole pairs', async () => {
    const args = [...cases({}, {}, {}), ...PLAIN, '--compare', 'thinking=high', '--max-cost', '2.5'];
    const result = await json(args, () => ({ ...report(finding(5)), usage: { input: 0, output: 100_000 } }));
    expect(outcomes(result)).toEqual(['hit,hit', 'hit,not run', 'not run,not run']);
    expect(result.settings.map(({ totals }) => [totals.cases, totals.usage.costUsd])).toEqual([
      [1, 1],
      [1, 1],
    ]);
    expect([result.code, result.usage.costUsd]).toEqual([1, 3]);
    expect(result.stderr).toContain('raise --max-cost');
    expect(result.cases[2].results[0].reason).toContain('$2.50 (--max-cost)');
  });

  it('keeps the finished cases after Ctrl-C, and leaves no files', async () => {
    const TMPDIR = tempDir();
    const stalling: Script = () => (model.calls.length === 1 ? report(finding(5)) : { fail: 'silence' });
    const running = start([...cases({}, {}, {}), ...PLAIN, '--json'], stalling, { TMPDIR });
    await until(() => model.calls.length === 2);
    const { code, stdout } = await running.kill('SIGINT');
    expect([code, outcomes(JSON.parse(stdout))]).toEqual([1, ['hit', 'incomplete', 'not run']]);
    expect(readdirSync(TMPDIR).filter((name) => name.startsWith('daiv-git'))).toEqual([]);
  });
});
