import { z } from 'zod';
import { messageOf, UserError } from '../base/errors.ts';
import { parseYaml } from '../base/yaml.ts';
import { text, webAddress } from './fields.ts';
import { mcpServersSchema } from './mcp.ts';
import { prune } from './prune.ts';
import { type Variables, variable } from './variables.ts';

const fileSchema = z.object({ mcp_servers: mcpServersSchema });
const deviceKey = text.regex(
  /^daiv_device_\w+$/,
  'use the key that "daiv keys create NAME --device" prints on the server',
);

/** Throws unless this is a settings file that has servers to offer, and nothing that only the server can use. */
export function checkBridgeFile(file: { name: string; text: string }): void {
  const { kept, dropped } = prune(fileSchema, parseFile(file));
  const servers = fileSchema.parse(kept).mcp_servers;
  for (const [name, server] of servers) {
    for (const key of ['device', 'repositories'] as const) {
      if (server[key])
        dropped.push({ path: ['mcp_servers', name, key], reason: "this belongs in the server's settings" });
    }
  }
  if (dropped.length === 0 && ![...servers.values()].some(({ enabled }) => enabled)) {
    dropped.push({ path: ['mcp_servers'], reason: 'there is no server to offer; add one' });
  }
  const errors = dropped.map(
    ({ path, reason }) => `${[file.name, path.join('.')].filter(Boolean).join(': ')}: ${reason}.`,
  );
  if (errors.length > 0) throw new UserError(errors.join('\n'));
}

export function readBridgeLink(variables: Variables): { url: string; key: string } {
  const errors: string[] = [];
  const url = variable(variables, 'DAIV_BRIDGE_URL', webAddress);
  const key = variable(variables, 'DAIV_BRIDGE_KEY', deviceKey);
  if (!url) errors.push("Set DAIV_BRIDGE_URL to the daiv server's address.");
  if (!key) errors.push('Set DAIV_BRIDGE_KEY to the key that "daiv keys create NAME --device" prints on the server.');
  if (!url || !key) throw new UserError(errors.join('\n'));
  return { url, key };
}

function parseFile({ name, text }: { name: string; text: string }): unknown {
  try {
    return parseYaml(text);
  } catch (error) {
    throw new UserError(`${name} ${messageOf(error)}`);
  }
}
