import {
  type CallToolRequestOptions,
  type CallToolResult,
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Transport,
} from '@modelcontextprotocol/client';
import manifest from '../../../package.json' with { type: 'json' };
import { rootOf, whyUnreachable } from '../../base/causes.ts';
import type { Redact } from '../../base/secrets.ts';
import { abridge } from '../../base/text.ts';
import { endpointOf, type McpServer } from '../../config/mcp.ts';
import type { Variables } from '../../config/variables.ts';
import { REATTACH } from './contract.ts';
import { HttpTransport, STREAM_ENDED } from './http.ts';
import { type ListedTool, Lost, Silent, Throttled } from './link.ts';
import { ProgramTransport } from './stdio.ts';

const MAX_REASON_CHARS = 400;

export interface CallOptions extends Omit<CallToolRequestOptions, 'toolDefinition'> {
  meta?: Record<string, unknown>;
}

/** One MCP session, and for a command its process. A failure's message continues "The server … failed:". */
export interface Connection {
  open(): Promise<void>;
  title(): string | undefined;
  /** Whether a task can be joined again on another connection. */
  reattaches(): boolean;
  tools(): Promise<ListedTool[]>;
  call(tool: ListedTool, input: Record<string, unknown>, options?: CallOptions): Promise<CallToolResult>;
  close(): Promise<void>;
}

export function createConnection(server: McpServer, variables: Variables, redact: Redact): Connection {
  const { command, timeout_seconds } = server;
  const timeout = timeout_seconds * 1000;
  const program = command ? new ProgramTransport(command, server, variables) : undefined;
  const transport: Transport = program ?? new HttpTransport(endpointOf(server, variables));
  // Some programs exit when they are asked for their protocol version before the handshake.
  const client = new Client(
    { name: manifest.name, version: manifest.version },
    { versionNegotiation: { mode: program ? 'legacy' : 'auto' } },
  );

  function explain(error: unknown): never {
    const brief = (text: string): string => abridge(redact(text), MAX_REASON_CHARS);
    if (error instanceof ProtocolError && error.code !== STREAM_ENDED) throw new Error(redact(error.message));
    if (program?.failure) throw new Lost(brief(program.failure));
    if (error instanceof SdkHttpError) {
      if ([401, 403].includes(error.status))
        throw new Error(`it refused access (HTTP ${error.status}); check its headers`);
      if (error.status === 429) throw new Throttled('it is over its rate limit (HTTP 429); try again later');
      const fix =
        error.status < 400 || [404, 405].includes(error.status)
          ? '; its url must be a Streamable HTTP endpoint, with no redirect'
          : '';
      throw new Lost(`it answered HTTP ${error.status}${fix}`);
    }
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      throw new Silent(`it did not answer within ${timeout_seconds} s`);
    }
    const root = rootOf(error);
    const isWorded = root instanceof SdkError || root instanceof ProtocolError;
    throw new Lost(brief(isWorded ? root.message : `the connection failed: ${whyUnreachable(error)}`));
  }

  function explainRefusal(error: unknown): never {
    if (!(error instanceof ProtocolError) || error.code === STREAM_ENDED) return explain(error);
    throw new Error(`it answered with an error: ${redact(error.message)}`);
  }

  let closed: Promise<void> | undefined;
  return {
    open: () => client.connect(transport, { timeout }).catch(explainRefusal),
    title: () => client.getServerVersion()?.title ?? client.getServerVersion()?.name,
    reattaches: () => !program && client.getServerCapabilities()?.experimental?.[REATTACH] !== undefined,
    async tools() {
      const { tools } = await client.listTools(undefined, { timeout }).catch(explainRefusal);
      // A tool that needs MCP's task extension could only ever fail.
      return tools
        .filter(({ execution }) => execution?.taskSupport !== 'required')
        .map(({ name, title, description, annotations, inputSchema }) => ({
          name,
          description: description ?? title ?? '',
          readOnly: annotations?.readOnlyHint === true,
          inputSchema,
        }));
    },
    call({ name, inputSchema }, input, { meta, ...options } = {}) {
      // Without its output schema: a model can use a result that strays from it.
      const toolDefinition = { name, inputSchema: { ...inputSchema, type: 'object' as const } };
      return client
        .callTool({ name, arguments: input, ...(meta && { _meta: meta }) }, { timeout, toolDefinition, ...options })
        .catch(explain);
    },
    close: () => (closed ??= transport.close()),
  };
}
