import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, UserError } from '../base/errors.ts';
import { checkBridgeFile, readBridgeLink } from '../config/bridge.ts';
import { expandHome } from '../config/variables.ts';
import { runBridge } from '../external/bridge.ts';
import { dialler } from '../external/bridge-dial.ts';
import { createBridgeServers } from '../external/bridge-servers.ts';
import { type GlobalOptions, loadEnvironment, logFor } from './environment.ts';
import { configureNetwork } from './network.ts';
import { toldToEnd } from './signals.ts';

export async function bridge({ config }: GlobalOptions): Promise<number> {
  const name = resolve(expandHome(config ?? '~/.config/daiv/bridge.yml'));
  const bytes = await readFile(name).catch((error: unknown) => {
    throw new UserError(
      `Cannot read the bridge's file (${messageOf(error)}). It lists this machine's mcp_servers: see docs/external-agents.md.`,
    );
  });
  checkBridgeFile({ name, text: new TextDecoder().decode(bytes) });
  const environment = loadEnvironment({ config: name });
  const { variables, settings, redact } = environment;
  const { url, key } = readBridgeLink(variables);
  const log = logFor(environment, 'info');
  await configureNetwork(variables);

  const stop = new AbortController();
  void toldToEnd().then(() => stop.abort());
  await runBridge({
    dial: dialler(url, key),
    servers: createBridgeServers(settings.mcp_servers, { variables, log, redact }),
    log,
    signal: stop.signal,
  });
  return 0;
}
