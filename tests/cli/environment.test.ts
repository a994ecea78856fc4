import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadEnvironment } from '../../src/cli/environment.ts';
import { tempDir } from '../support/temp.ts';

const read = (line: string) =>
  loadEnvironment({ config: join(tempDir({ '.env': `${line}\n# a comment\n` }), 'daiv.yml') }).ownVariables.SECRET;

it.each(['SECRET=ab#cd', 'export SECRET = a b#cd # mine\r', 'SECRET=#cd'])(
  'the .env line %j is not cut short',
  (line) => expect(() => read(line)).toThrow(/\.env: SECRET holds a #\. Put the value in quotes/),
);

it.each([
  ['SECRET="ab#cd"', 'ab#cd'],
  ['SECRET=ab # issue#4', 'ab'],
  ['SECRET= # none yet', ''],
  ['SECRET=ab\r', 'ab'],
])('the .env line %j gives %j', (line, value) => expect(read(line)).toBe(value));
