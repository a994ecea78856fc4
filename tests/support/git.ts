import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createGit, type GitSettings } from '../../src/workspace/git.ts';
import { createMirrors } from '../../src/workspace/mirrors.ts';
import { memoryLog } from './log.ts';
import { type Files, tempDir, writeFiles } from './temp.ts';

const ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: devNull };
const IDENTITY = ['-c', 'user.name=maintainer', '-c', 'user.email=maintainer@example.com'];

export const CREDENTIALS = { username: 'bot', password: 'secret-password' };
export const BASIC = Buffer.from('bot:secret-password').toString('base64');

/** A real repository on the branch `main`. `commit` takes everything in the folder, ignored or not. */
export function repository() {
  const dir = tempDir();
  const git = (...args: string[]) =>
    execFileSync('git', [...IDENTITY, ...args], { cwd: dir, env: ENV, encoding: 'utf8', stdio: 'pipe' }).trim();
  git('init', '--initial-branch=main', '--template=');
  return {
    dir,
    git,
    commit(files: Files = {}) {
      writeFiles(dir, files);
      git('add', '--all', '--force');
      git('commit', '--quiet', '--allow-empty', '--message=Change');
      return git('rev-parse', 'HEAD');
    },
  };
}

/** Listens on loopback until the test ends. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return (server.address() as AddressInfo).port;
}

/** A repository served by `git http-backend` behind a password, and a mirror of it. */
export async function mirrored({
  tls,
  ...settings
}: Partial<GitSettings> & { tls?: { key: Buffer; cert: Buffer } } = {}) {
  const origin = repository();
  const server = {
    /** Requests for the refs' tips, and transfers by git itself. */
    lookups: 0,
    fetches: 0,
    /** Return true to answer in git's place. */
    intercept: (_request: IncomingMessage, _response: ServerResponse): unknown => false,
  };
  const serve: RequestListener = async (request, response) => {
    if (request.url!.includes('/info/refs')) server.fetches++;
    if (!request.headers['user-agent']?.startsWith('git/')) server.lookups++;
    if (await server.intercept(request, response)) return;
    if (request.headers.authorization === `Basic ${BASIC}`) await backend(origin.dir, request, response);
    else response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
  };
  const port = await listen(tls ? createTlsServer(tls, serve) : createServer(serve));
  const remote = { ...CREDENTIALS, url: `${tls ? 'https' : 'http'}://localhost:${port}/.git` };
  const dataDir = tempDir();
  const { log, lines } = memoryLog();
  /** A mirror that shares nothing with the others but the data folder, as another worker's does. */
  const open = (more: Partial<GitSettings> = {}) =>
    createMirrors({ git: createGit({ env: ENV, dataDir, ...settings, ...more }), dataDir, log }).open(
      'github-1',
      async () => remote,
    );
  const mirror = open();
  const sync = async (from = mirror) => (await from.fetch(['refs/heads/main'], { since: Date.now() + 1 }))[0]!;
  return { origin, server, port, remote, dataDir, logged: lines, open, mirror, sync };
}

async function backend(root: string, request: IncomingMessage, response: ServerResponse) {
  const url = new URL(request.url!, 'http://localhost');
  const child = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      ...ENV,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol'] as string,
      REMOTE_USER: CREDENTIALS.username,
      REQUEST_METHOD: request.method,
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    },
  });
  request.pipe(child.stdin.on('error', () => {}));
  const output = Buffer.concat(await child.stdout.toArray());
  const end = output.indexOf('\r\n\r\n');
  const lines = output.toString('latin1', 0, end).split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
  response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
}

/** A proxy that tunnels to one loopback port, whatever it is asked for, and keeps what it was asked. */
export async function tunnel(port: number) {
  const asked: string[] = [];
  const proxy = createServer().on('connect', (request, client) => {
    asked.push(request.url!);
    const upstream = connect(port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    client
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(client);
  });
  return { asked, url: `http://127.0.0.1:${await listen(proxy)}` };
}

/** A certificate for `localhost` that is its own authority. */
export function privateCertificate() {
  const dir = tempDir();
  const args = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost'.split(' ');
  execFileSync('openssl', [...args, '-addext', 'subjectAltName=DNS:localhost'], { cwd: dir, stdio: 'pipe' });
  const caFile = join(dir, 'cert');
  return { caFile, tls: { key: readFileSync(join(dir, 'key')), cert: readFileSync(caFile) } };
}
