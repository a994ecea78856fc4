import { mkdir, readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, UserError } from '../base/errors.ts';
import { readProxies } from '../config/proxies.ts';
import { writeAtomically } from './atomic.ts';

export interface Remote {
  url: string;
  username: string;
  password: string;
}

interface Network {
  env: NodeJS.ProcessEnv;
  caBundle: string | undefined;
  stallSeconds: number;
}

const ADVICE: [symptom: RegExp, advice: string][] = [
  [/proxy|CONNECT/, 'The proxy did not let the request through. Check HTTPS_PROXY and NO_PROXY.'],
  [
    /could not read Username|Authentication failed|error: 40[13]/,
    "The server refused the bot's credentials. Check that its token or App is valid and may read and write the repository's contents.",
  ],
  [/not found|error: 404/, 'The repository was not found. Check that it exists and that the bot has access to it.'],
  [
    /error: 30\d/,
    "The server answered with a redirect, and credentials never follow one. Set the platform's URL to its final address.",
  ],
  [
    /certificate/i,
    "The server's certificate is not trusted. For a private authority, set NODE_EXTRA_CA_CERTS to its PEM file.",
  ],
  [/too slow|timed out|timeout/i, 'The transfer stalled. Check the network and the server, then try again.'],
  [/No space left/, 'The disk is full. Free some space where DAIV_DATA_DIR points.'],
  [/resolve host|connect to/, "The server cannot be reached. Check the platform's URL, HTTPS_PROXY and NO_PROXY."],
];

/** What git needs in order to reach one remote. The credentials are in the environment alone, bound to that URL. */
export function remoteEnv(remote: Remote, { env, caBundle, stallSeconds }: Network): NodeJS.ProcessEnv {
  const url = URL.canParse(remote.url) ? new URL(remote.url) : undefined;
  if (!url || !/^https?:\/\//i.test(remote.url) || url.username || url.password) {
    throw new UserError("A repository's URL must be http or https, with no credentials. Check the platform's URL.");
  }
  const { httpProxy, httpsProxy, noProxy } = readProxies(env);
  return {
    GIT_ALLOW_PROTOCOL: 'http:https',
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: `http.${remote.url}.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: ${authorization(remote)}`,
    GIT_HTTP_LOW_SPEED_LIMIT: '1',
    GIT_HTTP_LOW_SPEED_TIME: String(stallSeconds),
    GIT_SSL_CAINFO: caBundle,
    GIT_PROXY_SSL_CAINFO: caBundle,
    // As Node's clients do. Left to negotiate, curl first tries without the password, which some proxies hang up on.
    GIT_HTTP_PROXY_AUTHMETHOD: 'basic',
    http_proxy: httpProxy,
    https_proxy: httpsProxy,
    no_proxy: noProxyForCurl(noProxy, url),
  };
}

/** Node's clients take `*.host` and `host:port` in NO_PROXY. curl takes neither, and git must agree with them. */
function noProxyForCurl(list: string, url: URL): string {
  const port = `:${url.port || (url.protocol === 'https:' ? 443 : 80)}`;
  return list
    .split(/[,\s]+/)
    .map((entry) => (entry.endsWith(port) ? entry.slice(0, -port.length) : entry).replace(/^\*\./, '.'))
    .join(',');
}

/** Git takes one file that replaces its roots, so the extra authorities go after the roots that Node trusts. */
export async function writeCaBundle(caFile: string, dataDir: string): Promise<string> {
  const extra = await readFile(caFile, 'utf8').catch((error) => {
    throw new UserError(`NODE_EXTRA_CA_CERTS cannot be read (${messageOf(error)}). Point it at a PEM file.`);
  });
  const { rootCertificates } = await import('node:tls');
  const bundle = resolve(dataDir, 'git-ca-bundle.pem');
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeAtomically(bundle, [...rootCertificates, extra].join('\n'));
  return bundle;
}

export function withoutCredentials(remote: Remote, text: string): string {
  return [basic(remote), remote.password]
    .filter(Boolean)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text)
    .replace(/[^\s/']+:[^\s/']*@/g, '[redacted]@');
}

export function explainTransfer(remote: Remote, stderr: string): UserError {
  const said = withoutCredentials(remote, stderr.trim());
  // Git quotes the URL, and a repository may be called `proxy` or `certificates`.
  const symptoms = stderr.replace(/'[^'\s]*'/g, '');
  const advice = ADVICE.find(([symptom]) => symptom.test(symptoms))?.[1] ?? 'Check the server, then try again.';
  return new UserError(`The git transfer with ${remote.url} failed. ${advice} Git said: ${said}`);
}

export function authorization(remote: Remote): string {
  return `Basic ${basic(remote)}`;
}

function basic({ username, password }: Remote): string {
  return Buffer.from(`${username}:${password}`).toString('base64');
}
