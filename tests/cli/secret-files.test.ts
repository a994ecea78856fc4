import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { report, reviewers } from '../review/reviewers.ts';
import { calling } from '../support/agent.ts';
import { daiv } from '../support/cli.ts';
import { repository } from '../support/git.ts';
import { type Script, startModel } from '../support/model/index.ts';
import { bash, play, write } from '../support/plays.ts';
import { lacks } from '../support/servers.ts';
import { tempDir, writeFiles } from '../support/temp.ts';

const SECRETS = ['.env', 'apps/[id]/.env.local', 'apps/[id]/.envrc', 'config/.env'];

/** The user's own git settings ignore `.envrc`. The bot's `.env` is in `config`, which is ignored whole. */
async function checkout(script: Script) {
  const { dir, commit } = repository();
  commit({ '.gitignore': '.env\n.env.local\n/config\n', 'apps/[id]/.env.example': 'KEY=example\n', 'app.ts': 'one\n' });
  writeFiles(dir, {
    ...Object.fromEntries(SECRETS.map((path) => [path, 'KEY=hunter2\n'])),
    'py/.env/lib.py': 'venv\n',
  });
  symlinkSync('.env', join(dir, 'alias'));
  const model = await startModel(script);
  onTestFinished(model.close);
  const env = {
    ...model.env('anthropic'),
    HOME: tempDir({ '.config/git/ignore': '.envrc\n' }),
    DAIV_CONFIG: join(dir, 'config/daiv.yml'),
  };
  async function resultsOf(...args: string[]) {
    expect(await daiv(args, { cwd: dir, env })).toMatchObject({ code: 0 });
    return model.calls.flatMap(({ results }) => results).join('\n');
  }
  return { dir, resultsOf };
}

const reads = calling('read_file', ...[...SECRETS, 'alias', 'py/.env/lib.py'].map((path) => ({ path })));

describe("a checkout's .env files", () => {
  it('are kept from the file tools, unlike an example, a virtual environment and one that the agent makes', async () => {
    const greps = calling('grep', ...['.', '.env', 'config', 'apps'].map((path) => ({ pattern: 'KEY', path })));
    const own = [write('new/.env', 'MINE=1\n'), calling('read_file', { path: 'new/.env' })];
    const { dir, resultsOf } = await checkout(play([reads, greps, write('.env', 'gone'), ...own, 'Done.']));
    const results = await resultsOf('run', 'Look.');
    expect(results).not.toContain('hunter2');
    expect(results).toMatch(/alias holds the user's secrets.*venv.*KEY=example.*MINE=1/s);
    expect(readFileSync(join(dir, '.env'), 'utf8')).toBe('KEY=hunter2\n');
  });

  it('are kept from a review', async () => {
    const review = reviewers([], { moves: { 'cr-correctness': reads } });
    const { dir, resultsOf } = await checkout((call) => (call.results.length > 0 ? report() : review(call)));
    writeFiles(dir, { 'app.ts': 'two\n' });
    const results = await resultsOf('review', '--base', 'main');
    expect(results).toContain(".env holds the user's secrets");
    expect(results).not.toContain('hunter2');
  });

  it.skipIf(lacks('bwrap'))('are kept from commands', async () => {
    const { dir, resultsOf } = await checkout(play([bash('grep -R KEY= .; rm .env; echo gone > .env'), 'Done.']));
    const results = await resultsOf('run', 'Look.');
    expect(results).toContain('KEY=example');
    expect(results).not.toContain('hunter2');
    expect(readFileSync(join(dir, '.env'), 'utf8')).toBe('KEY=hunter2\n');
  });
});
