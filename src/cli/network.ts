import { messageOf, UserError } from '../base/errors.ts';
import { readProxies } from '../config/proxies.ts';
import type { Variables } from '../config/variables.ts';

/** Node reads the variable itself, but only from the real environment. */
function ownCaFile(variables: Variables): string | undefined {
  return process.env.NODE_EXTRA_CA_CERTS ? undefined : variables.NODE_EXTRA_CA_CERTS;
}

/** Whether Node's own clients can be used as they are. */
export function isDirect(variables: Variables): boolean {
  return !readProxies(variables).httpsProxy && !ownCaFile(variables);
}

/** Every SDK uses the global `fetch`, which by itself knows nothing of proxies, nor of a CA that only the `.env` names. */
export async function configureNetwork(variables: Variables): Promise<void> {
  if (isDirect(variables)) return;
  try {
    const { networkOptions } = await import('../config/network.ts');
    const options = networkOptions({ ...variables, NODE_EXTRA_CA_CERTS: ownCaFile(variables) });
    const { EnvHttpProxyAgent, setGlobalDispatcher } = await import('undici');
    // Each client has its own timeout, which the operator can set higher than these.
    setGlobalDispatcher(new EnvHttpProxyAgent({ ...options, headersTimeout: 0, bodyTimeout: 0 }));
  } catch (error) {
    throw new UserError(`Check HTTPS_PROXY, HTTP_PROXY and NODE_EXTRA_CA_CERTS: ${messageOf(error)}`);
  }
}
