import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { onTestFinished } from 'vitest';
import { redactor } from '../../src/base/secrets.ts';
import { mcpSecrets, mcpServersSchema } from '../../src/config/mcp.ts';
import type { Relay } from '../../src/tools/mcp/device.ts';
import { createMcp } from '../../src/tools/mcp/mcp.ts';
import { memoryLog } from '../support/log.ts';
import { tempDir } from '../support/temp.ts';

const EVERYTHING = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-everything/dist/index.js'));

export const everything = { command: process.execPath, args: [EVERYTHING, 'stdio'] };
export const never = new AbortController().signal;

export async function listen(listener?: RequestListener, port = 0) {
  const server = createServer(listener).listen(port, '127.0.0.1');
  await once(server, 'listening');
  const address = server.address() as AddressInfo;
  const drop = () => server.closeAllConnections();
  async function close() {
    const closed = new Promise((resolve) => server.close(resolve));
    drop();
    await closed;
  }
  onTestFinished(close);
  return { url: `http://127.0.0.1:${address.port}`, port: address.port, server, drop, close };
}

export async function everythingOverHttp() {
  const { url, port, close } = await listen();
  await close();
  const child = spawn(process.execPath, [EVERYTHING, 'streamableHttp'], {
    env: { PORT: `${port}` },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stderr, 'data');
  return { url: `${url}/mcp` };
}

/** Someone else's server, with the tools that `register` gives it. */
export async function serverWith(register: (server: McpServer) => void) {
  const handler = toNodeHandler(
    createMcpHandler(() => {
      const server = new McpServer({ name: 'other', version: '1.0.0' });
      register(server);
      return server;
    }),
  );
  const requests: Record<string, unknown>[] = [];
  const server = await listen((request, response) => {
    requests.push(request.headers);
    void handler(request, response);
  });
  return { ...server, requests };
}

export const says = (text: string) => ({ content: [{ type: 'text' as const, text }] });

export const pinging = () => serverWith((server) => server.registerTool('ping', {}, () => says('pong')));

interface ClientOptions {
  variables?: Record<string, string>;
  relay?: Relay;
  patienceMs?: number;
}

/** The client as a worker has it, with these `mcp_servers`. */
export function clientOf(settings: object, options: ClientOptions = {}) {
  const servers = mcpServersSchema.parse(settings);
  const variables = { PATH: process.env.PATH, HOME: tempDir(), ...options.variables };
  const mcp = createMcp({
    ...options,
    variables,
    log: memoryLog().log,
    redact: redactor(mcpSecrets(servers, variables)),
  });
  onTestFinished(() => mcp.close());

  async function open(repository?: { path: string; isPublic: boolean }) {
    const run = await mcp.open({ servers, repository, signal: never });
    const tool = (name: string) => run.tools.find((each) => each.name.endsWith(`__${name}`))!;
    const call = (name: string, input = {}, signal = never): Promise<any> => tool(name).run(input, { signal });
    return { ...run, names: run.tools.map(({ name }) => name), tool, call };
  }

  function start(prompt: string, task: { taskId?: string; resume?: boolean; signal?: AbortSignal } = {}) {
    const lines: string[] = [];
    const onStatus = (line: string) => void lines.push(line);
    return {
      lines,
      result: mcp.runAgent({ servers, name: 'coder', prompt, taskId: 't1', onStatus, signal: never, ...task }),
    };
  }

  return { mcp, open, start, cancel: (taskId = 't1') => mcp.cancelAgent({ servers, name: 'coder', taskId }) };
}

/** A process that has ended and has not been reaped counts as gone. */
export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return !existsSync('/proc') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
