import { expect, it } from 'vitest';
import { readEnvFile } from '../../src/config/env-file.ts';

const read = (line: string) => readEnvFile('.env', `# it's "mine\n\n${line}\nLAST="1"\n`);

it.each([
  ['SECRET=hunter#2', '3: SECRET holds a #. Put the value in quotes'],
  ['export SECRET = a hunter#2 # mine\r', '3: SECRET holds a #'],
  ['SECRET=#hunter', '3: SECRET holds a #'],
  ['SECRET="hunter', '3: the quotes around SECRET do not pair up'],
  ['SECRET=“hunter”', '3: the quotes around SECRET do not pair up'],
  ['SECRET hunter', '3: this is not NAME=value'],
  ['set SECRET=hunter', '3: this is not NAME=value'],
  ['KEY="a\nb"\nSECRET=sk-\n  hunter', '6: this is not NAME=value. If it continues the line above'],
])('the .env line %j is refused, and not quoted', (line, message) => {
  expect(() => read(line)).toThrow(`.env, line ${message}`);
  expect(() => read(line)).not.toThrow('hunter');
});

it.each([
  ['SECRET="ab#cd"', 'ab#cd'],
  [`SECRET='"ab' # it's odd`, '"ab'],
  ['SECRET=ab # issue#4', 'ab'],
  ['SECRET= # none yet', ''],
  ['SECRET=', ''],
  ['\u00A0export SECRET = ab\u00A0\r', 'ab'],
  ['SECRET: ab', 'ab'],
  ['SECRET="a\r\n\r\nb c"\r', 'a\n\nb c'],
  ['SECRET={"a": "b"}', '{"a": "b"}'],
  ['SECRET="{"a": "b"}"', '{"a": "b"}'],
])('the .env line %j gives %j', (line, SECRET) => expect(read(line)).toEqual({ SECRET, LAST: '1' }));
