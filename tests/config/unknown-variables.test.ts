import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readSettings } from '../../src/config/settings.ts';
import { unknownVariables } from '../../src/config/unknown-variables.ts';

const warningsOn = (names: string[], text = '') =>
  unknownVariables(
    Object.fromEntries(names.map((name) => [name, 'hush'])),
    readSettings({}, { name: 'daiv.yml', text }),
  );

it.each([
  ['DAIV_AGENT_MODEL', 'Did you mean DAIV_AGENT_MODEL_NAME?'],
  ['DAIV_MODEL_NAME', 'Did you mean DAIV_AGENT_MODEL_NAME?'],
  ['DAIV_EXTRENAL_URL', 'Did you mean DAIV_EXTERNAL_URL?'],
  ['daiv_log_level', 'Did you mean DAIV_LOG_LEVEL?'],
  ['DAIV_PORT', 'docs/configuration.md lists them.'],
])('warns of %s', (name, advice) => {
  expect(warningsOn([name, 'PATH'])).toEqual([`${name} is not a variable of daiv, and is ignored. ${advice}`]);
});

it('knows every variable that the source, the docs and the Compose file name', () => {
  const files = ['src', 'docs'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((path) => `${folder}/${path}`),
  );
  const texts = [...files.filter((path) => /\.(ts|md)$/.test(path)), 'docker-compose.yml'].map((path) =>
    readFileSync(path, 'utf8'),
  );
  const names = texts.join('\n').match(/\bDAIV_[A-Z_]*[A-Z]\b/g)!;
  expect(names).toContain('DAIV_AGENT_RECURSION_LIMIT');
  expect(warningsOn([...names, 'DAIV_SANDBOX_TIMEOUT'])).toEqual([]);
});

it("knows those that the operator's settings name", () => {
  const text = `
providers: { local: { base_url: "http://localhost:1/v1", api_key_env: DAIV_LOCAL_KEY } }
mcp_servers:
  docs: { url: "http://localhost:1/mcp", headers: { Authorization: "Bearer $DAIV_DOCS_TOKEN" } }
  tool: { command: tool, env: { TOKEN: DAIV_TOOL_TOKEN } }`;
  const names = ['DAIV_LOCAL_KEY', 'DAIV_DOCS_TOKEN', 'DAIV_TOOL_TOKEN'];
  expect(warningsOn(names)).toHaveLength(3);
  expect(warningsOn(names, text)).toEqual([]);
});

it('knows those that Kubernetes sets for a service', () => {
  const endings = ['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_HTTP', 'PORT', 'PORT_80_TCP', 'PORT_80_TCP_ADDR'];
  expect(warningsOn(endings.flatMap((ending) => [`DAIV_${ending}`, `DAIV_REDIS_${ending}`]))).toEqual([]);
});
