import { describe, expect, test } from 'vitest';
import { clientOf, everything, pinging } from './support.ts';

test('a program gets only the variables that are named for it, and their values are hidden in results', async () => {
  const env = { TOKEN: 'DOCS_TOKEN', MODE: { value: 'production' } };
  const variables = { DOCS_TOKEN: 'docs-secret-value', OPENAI_API_KEY: 'not for it' };
  const run = await clientOf({ all: { ...everything, env } }, { variables }).open();
  const seen = JSON.parse(await run.call('get-env'));
  expect(seen).toMatchObject({ TOKEN: '[redacted]', MODE: 'production' });
  expect(Object.keys(seen).filter((name) => !name.startsWith('DAIV_TREE_'))).toEqual(['PATH', 'HOME', 'TOKEN', 'MODE']);
});

test('headers are sent with the values of their variables', async () => {
  const server = await pinging();
  const headers = { Authorization: 'Bearer $DOCS_TOKEN', 'X-Team': { value: 7 } };
  await clientOf({ docs: { url: server.url, headers } }, { variables: { DOCS_TOKEN: 'abc' } }).open();
  expect(server.requests[0]).toMatchObject({ authorization: 'Bearer abc', 'x-team': '7' });
});

describe('a variable under env', () => {
  const variables = { SEARCH_KEY: 'se+cret&$&-value' };
  const env = { KEY: 'SEARCH_KEY', TEAM: { value: 'a/b' } };

  test('is filled into the url', async () => {
    const { url, server } = await pinging();
    const paths = new Set();
    server.on('request', (request) => paths.add(request.url));
    const run = await clientOf({ docs: { url: `${url}/$TEAM?key=$\{KEY}&$top=1`, env } }, { variables }).open();
    expect([run.names, [...paths]]).toEqual([['mcp__docs__ping'], ['/a/b?key=se%2Bcret%26%24%26-value&$top=1']]);
  });

  test("is filled into a program's arguments, but not a shell's code, and stays hidden", async () => {
    const args = ['-e', 'console.error(process.argv.slice(1).join(" "))', '--', '--key=$KEY', `$\{TEAM}/c`];
    const { absent } = await clientOf(
      {
        program: { command: process.execPath, args: [...args, '$HOME', '$$KEY', '$1'], env },
        shell: { command: '/bin/sh', args: ['-c', `OWN=1; echo '$KEY' "$KEY" $OWN >&2`], env },
      },
      { variables: { ...variables, HOME: '/' } },
    ).open();
    expect(absent.map(({ reason }) => reason.split(': ')[1])).toEqual([
      '--key=[redacted] a/b/c / $KEY $1',
      '$KEY [redacted] 1',
    ]);
  });
});
