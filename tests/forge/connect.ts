import { expect, onTestFinished } from 'vitest';
import { redactor } from '../../src/base/secrets.ts';
import { readPlatforms } from '../../src/config/platforms.ts';
import { createGitHub } from '../../src/forge/github/forge.ts';
import { createGitLab } from '../../src/forge/gitlab/forge.ts';
import type { CommentEvent, Forge } from '../../src/forge/types.ts';
import { type ForgeOptions, startForge } from '../support/forge/index.ts';
import { memoryLog } from '../support/log.ts';

export const SECRET = 'correct-horse-battery';

export function adapterFor(env: Record<string, string>): Forge {
  const context = { log: memoryLog().log, redact: redactor([SECRET]) };
  const hasSecret = env.CODEBASE_GITHUB_WEBHOOK_SECRET || env.CODEBASE_GITLAB_WEBHOOK_SECRET;
  const { github, gitlab } = readPlatforms(env, hasSecret ? 'with webhooks' : 'without webhooks');
  return gitlab ? createGitLab(gitlab, context) : createGitHub(github!, context);
}

/** A fake platform with one repository, and the adapter for it. The test fails if it leaves a violation. */
export async function connect(platform: 'github' | 'gitlab', options?: ForgeOptions) {
  const fake = await startForge(platform, options);
  onTestFinished(async () => {
    await fake.close();
    expect(fake.violations).toEqual([]);
  });
  const forge = adapterFor(fake.env);
  const receive = ({ delivery }) => forge.receive(delivery.headers, delivery.body);

  return {
    fake,
    forge,
    repo: fake.repository({ 'app.ts': 'one\ntwo\nthree\n' }),
    receive,
    /** Comments, and gives what the bot would then hold. */
    async say(subject, body = '@daiv hello', commentOptions = {}) {
      const sent = await subject.comment(body, commentOptions);
      const received = receive(sent);
      expect(received).toMatchObject({ outcome: 'event' });
      const { event } = received as { event: CommentEvent };
      return { ...sent, event, remote: forge.open(event.repository) };
    },
    count: (pattern: RegExp) => fake.requests.filter(({ method, path }) => pattern.test(`${method} ${path}`)).length,
  };
}

export const CHANGE = { files: { 'app.ts': 'one\n2\nthree\n' } };
export const INLINE = { inline: { path: 'app.ts', line: 2 } };
export const POST_COMMENT = /^POST .*\/(comments|notes|replies)$/;
