import { expect, it, onTestFinished } from 'vitest';
import { withRunnableAdvice } from '../../src/cli/advice.ts';
import { daiv, startDaiv } from '../support/cli.ts';

const npmRun = (script: string) => ({ npm_package_name: 'daiv-ts', npm_lifecycle_event: script });

it.each([
  ['daiv serve', 'npm start'],
  ['daiv doctor', 'npm run doctor'],
  ['daiv setup github --code CODE', 'npm run setup -- github --code CODE'],
  ['daiv keys list', 'node dist/main.js keys list --config config/daiv.yml'],
])('words "%s" for a clone, and only there', (installed, cloned) => {
  const message = `This daiv is "new". Run "${installed}".`;
  expect(withRunnableAdvice(message, npmRun('setup'))).toBe(`This daiv is "new". Run "${cloned}".`);
  expect(withRunnableAdvice(message, {})).toBe(message);
  expect(withRunnableAdvice(message, { ...npmRun('start'), npm_package_name: 'our-bot' })).toBe(message);
});

it('advises commands that a clone has in doctor, set-up and a JSON log', async () => {
  expect((await daiv(['doctor', 'github'], { env: npmRun('doctor') })).stdout).toContain('"npm run setup -- github"');
  expect((await daiv(['setup'], { env: npmRun('setup') })).stderr).toContain('"npm run setup -- gitlab"');
  const server = startDaiv(['serve'], { env: { ...npmRun('start'), PORT: '0', DAIV_LOG_FORMAT: 'json' } });
  onTestFinished(async () => void (await server.kill()));
  const [line] = await server.logged(/^.*GitLab is off.*\n/m);
  expect(JSON.parse(line).msg).toContain('"npm run setup -- gitlab"');
});

it('warns of a misspelt variable in doctor and serve', async () => {
  const env = { DAIV_LOGLEVEL: 'debug', PORT: '0' };
  expect(await daiv(['doctor', 'node'], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/warning +settings +DAIV_LOGLEVEL .* Did you mean DAIV_LOG_LEVEL\?/),
  });
  const server = startDaiv(['serve'], { env });
  onTestFinished(async () => void (await server.kill()));
  expect((await server.logged(/(\w+) +DAIV_LOGLEVEL .* DAIV_LOG_LEVEL\?/))[1]).toBe('WARN');
});
