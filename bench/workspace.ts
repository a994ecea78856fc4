import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createGit } from '../src/workspace/git.ts';
import { createMirrors } from '../src/workspace/mirrors.ts';
import { startForge } from '../tests/support/forge/index.ts';
import { memoryLog } from '../tests/support/log.ts';
import { tempDir, writeFiles } from '../tests/support/temp.ts';
import { git, sourcePath, sources, sourceText } from './fixtures.ts';
import { medians, now, repeat, type Timing, timed, timing } from './measure.ts';
import { count, ms, type Row, times } from './report.ts';

const SECONDS = 2;

export async function workspace(files: number): Promise<Row[]> {
  const forge = await startForge('github', { auth: 'token' });
  try {
    const repo = forge.repository(sources(files), { isPublic: true });
    const url = `${forge.url}/${repo.path}.git`;
    const remote = { url, username: 'x-access-token', password: forge.env.CODEBASE_GITHUB_TOKEN! };
    const dataDir = tempDir();
    const mirrors = createMirrors({ git: createGit({ env: process.env, dataDir }), dataDir, log: memoryLog().log });
    const mirror = mirrors.open('bench', async () => remote);
    const fetches: Timing[] = [];
    async function checkOut() {
      const start = now();
      const [commit] = await mirror.fetch(['refs/heads/main'], { since: Date.now() });
      fetches.push(timing(start, now()));
      return mirror.checkout(commit);
    }

    let tree = await checkOut();
    let version = 0;
    async function runsAfter(change: () => void) {
      fetches.length = 0;
      const samples = await repeat(SECONDS, async () => {
        await tree.release();
        change();
        const time = await timed(async () => (tree = await checkOut()));
        assert.equal(readFileSync(join(tree.root, sourcePath(0)), 'utf8'), sourceText(0, version));
        return time;
      });
      return { ready: medians(samples), fetch: medians(fetches) };
    }
    const cases = {
      'after a push to ten files': await runsAfter(() => repo.commit(sources(10, ++version))),
      'with nothing new': await runsAfter(() => {}),
    };

    const clones: string[] = [];
    const clone = medians(
      await repeat(SECONDS, () => {
        clones.push(tempDir());
        return timed(() => git(clones.at(-1)!, 'clone', '--quiet', '--depth=1', url, '.'));
      }),
    );

    const afterEdit = async (root: string, read: () => Promise<{ length: number }>) =>
      medians(
        await repeat(SECONDS / 2, () => {
          writeFiles(root, sources(1, ++version));
          return timed(async () => assert((await read()).length > 0));
        }),
      );
    const saved = await afterEdit(tree.root, tree.changes);
    const status = await afterEdit(clones[0]!, async () => (await git(clones[0]!, 'status', '--short')).stdout);
    await tree.release();

    return [
      ...Object.entries(cases).map(([when, { ready, fetch }]) => ({
        measure: `Workspace ready for a known repository of ${count(files)} files, ${when}`,
        result: `${ms(ready.wallMs)}, of which ${ms(fetch.wallMs)} fetching; ${times(clone.wallMs / ready.wallMs)} faster`,
        baseline: `\`git clone --depth 1\`: ${ms(clone.wallMs)}`,
        target: { text: '5× faster', isMet: clone.wallMs / ready.wallMs >= 5 },
        figures: { ready, fetch, clone },
      })),
      {
        measure: `The patch after an edit, in ${count(files)} files`,
        result: ms(saved.wallMs),
        baseline: `\`git status\`: ${ms(status.wallMs)}`,
        figures: { saved, status },
      },
    ];
  } finally {
    await forge.close();
  }
}
