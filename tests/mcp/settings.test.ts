import { expect, test } from 'vitest';
import { parseYaml } from '../../src/base/yaml.ts';
import { launchOf, mcpSecrets, mcpServersSchema } from '../../src/config/mcp.ts';
import { prune } from '../../src/config/prune.ts';

const url = 'http://localhost:9000/mcp/';

test('settings as people type them are kept', () => {
  const { kept, dropped } = prune(mcpServersSchema, {
    Docs: { URL: url, headers: { Authorization: `Bearer $\{A}`, 'X-Team': { value: 7 } }, 'timeout-seconds': '30' },
    local: { command: 'npx', args: ['--port', 80, 'a, b '], env: { TOKEN: '$B' }, repositories: 'a/b, c/*' },
    backend: { device: 'Laptop', server: 'Codex' },
  });
  expect(dropped).toEqual([]);
  const servers = mcpServersSchema.parse(kept);
  expect(Object.fromEntries(servers)).toMatchObject({
    docs: { url, timeout_seconds: 30, enabled: true },
    local: { args: ['--port', '80', 'a, b '], repositories: ['a/b', 'c/*'] },
    backend: { device: 'laptop', server: 'codex' },
  });
  expect(mcpSecrets(servers, { A: 'Bearer first', B: 'second', C: 'third' })).toEqual(['first', 'second']);
});

test.each([
  [{}, 'exactly one of the three'],
  [{ url, command: 'npx' }, 'exactly one of the three'],
  [{ device: 'laptop', args: ['x'] }, 'args goes only with command'],
  [{ command: 'npx', args: '-y docs' }, 'one item for each argument'],
  [{ command: 'npx', args: ['--header', { 'X-Team': 'shop' }] }, 'in quotes if it is ~ or has a colon'],
  [{ url, ...(parseYaml('tools: !delete_*') as object) }, 'quotes around each that starts with !'],
  [{ command: 'bash', args: ['start.sh', '--key=$KEY'] }, 'its args use the variable KEY'],
  [{ command: 'npx -y docs' }, 'list its arguments under args'],
  [{ url, repositories: ['acme/*', '!github:acme/secret'] }, 'write each as owner/name'],
  [{ url, repositories: ['acme/*', '!acme/secret.git'] }, 'write each as owner/name'],
  [{ url, repositories: 'https://github.com/acme/shop' }, 'write each as owner/name'],
  [{ url, repositories: 'acme/shop acme/site' }, 'write each as owner/name'],
  [{ url, repositories: '*' }, '** for all'],
  [{ url, repositories: ['acme/*', '!secret'] }, 'write owner/name'],
  [{ url, repositories: '!acme/secret' }, 'add what the exclusions are taken from'],
  [{ url: `${url}?key=$\{KEY}` }, 'its url uses the variable KEY, so add "KEY: KEY" under env'],
  [{ url: `${url}$HOME` }, 'its url uses the variable HOME'],
  [{ command: 'npx', args: ['--key=$KEY'], env: { OTHER: 'KEY' } }, 'its args use the variable KEY'],
  [{ command: 'npx', args: [`$\{env:KEY}`] }, 'write the name of one under env'],
  [{ url, env: { KEY: 'KEY' } }, 'env goes only with command'],
  [{ command: 'npx', cwd: 'docs' }, 'absolute path'],
  [{ url, headers: { Authorization: 'Bearer pasted-secret' } }, 'name the variable that holds it'],
  [{ command: 'npx', env: { TOKEN: 'pasted_secret' } }, 'name the variable that holds it'],
])('%j is refused, without quoting a secret', (docs, reason) => {
  const { dropped } = prune(mcpServersSchema, { docs });
  expect(dropped[0]?.reason).toContain(reason);
  expect(JSON.stringify(dropped)).not.toContain('pasted');
});

test.each([
  ['bash', ['start.sh', '--key=$KEY'], ['start.sh', '--key=k']],
  ['sh', ['-c', 'serve "$1" $OWN', 'sh', '$KEY'], ['-c', 'serve "$1" $OWN', 'sh', 'k']],
  ['ash', ['-c', 'serve $KEY'], ['-c', 'serve $KEY']],
  ['docker', ['exec', '$KEY', 'sh', '-c', 'cd $HOME'], ['exec', 'k', 'sh', '-c', 'cd $HOME']],
])("variables are filled into all but a shell's code: %s %j", (command, args, filled) => {
  const servers = mcpServersSchema.parse({ docs: { command, args, env: { KEY: 'DOCS_KEY' } } });
  expect(launchOf(servers.get('docs')!, { DOCS_KEY: 'k', HOME: '/home/bot' }).args).toEqual(filled);
});

test('an argument that looks like a number stays as typed', () => {
  const servers = mcpServersSchema.parse(parseYaml('docs: { command: uvx, args: [--python, 3.10, 007] }'));
  expect(servers.get('docs')!.args).toEqual(['--python', '3.10', '007']);
});
