import { expect, test } from 'vitest';
import { clientOf, pinging, says, serverWith } from './support.ts';

const PRIVATE = { path: 'acme/app', isPublic: false };
const PUBLIC = { path: 'acme/app', isPublic: true };

const NAMES = ['a.b', 'a_b', 'a-b', 'b__c', 'c', 'x'.repeat(70), `${'x'.repeat(70)}y`];

const awkwardServer = () =>
  serverWith((server) => {
    for (const name of NAMES) server.registerTool(name, {}, () => says(name));
  });

test('names are legal and unique', async () => {
  const { url } = await awkwardServer();
  const run = await clientOf({ a: { url }, a__b: { url }, 'Mes Données': { url } }).open();
  expect(new Set(run.names).size).toBe(3 * NAMES.length);
  for (const name of run.names) expect(name).toMatch(/^mcp__[\w-]{1,59}$/);
});

test('the filter leaves tools out', async () => {
  const { url } = await awkwardServer();
  const filtered = await clientOf({ a: { url, tools: ['a*', 'c', '!a[.-]b'] }, b: { url, tools: '!*b*, !x*' } }).open();
  expect(filtered.names).toEqual(['mcp__a__a_b', 'mcp__a__c', 'mcp__b__c']);
});

test.each([
  [undefined, PRIVATE, true, false],
  [undefined, PUBLIC, false, false],
  [undefined, undefined, true, true],
  [['acme/*'], PRIVATE, true, true],
  [['acme/*'], PUBLIC, false, false],
  [['Acme/App'], PUBLIC, true, true],
  [['acme/app', '!acme/*'], PUBLIC, false, false],
  [['other/*'], PRIVATE, false, false],
  [[], PRIVATE, false, false],
])('repositories %j and %j: tools %s, agent %s', async (repositories, repository, hasTools, hasAgent) => {
  const agent = await serverWith((server) => {
    for (const name of ['run_agent', 'cancel_task', 'extra'])
      server.registerTool(name, { description: 'Codes.' }, () => says(''));
  });
  const run = await clientOf({
    docs: { url: (await pinging()).url, repositories },
    coder: { url: agent.url, repositories, tools: ['run_agent', 'extra'] },
  }).open(repository);
  expect(run.names).toEqual(hasTools ? ['mcp__docs__ping'] : []);
  expect(run.agents).toEqual(hasAgent ? [{ name: 'coder', title: 'other', description: 'Codes.' }] : []);
});
