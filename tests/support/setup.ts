import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Builds the command that the tests start, and gives the whole test run one temporary folder. */
export default function setup() {
  const { VITEST: _vitest, NODE_ENV: _mode, ...env } = process.env;
  execFileSync('npm', ['run', '--silent', 'build'], { env, stdio: 'inherit' });
  const root = mkdtempSync(join(tmpdir(), 'daiv-test-'));
  process.env.DAIV_TEST_TMP = root;
  return () => rm(root, { recursive: true, force: true });
}
