import { isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { type Dispatcher, getGlobalDispatcher } from 'undici';
import { within } from '../../base/waiting.ts';

/** Outside the codes that JSON-RPC and MCP reserve. */
export const STREAM_ENDED = -1099;

const GOODBYE_MS = 2000;

/** `fetch` gives up after five silent minutes, which is no time at all for an agent. */
const patient: Pick<Dispatcher, 'dispatch'> = {
  dispatch: (options, handler) =>
    getGlobalDispatcher().dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler),
};

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: { url: string; headers: Record<string, string> }) {
    super(new URL(url), { requestInit: { headers, dispatcher: patient as RequestInit['dispatcher'] } });
  }

  /** The SDK would go on waiting for an answer whose stream has ended. After a real answer, this one is ignored. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    const onRequestStreamEnd = (): void => {
      if (!isJSONRPCRequest(message)) return;
      this.onmessage?.({
        jsonrpc: '2.0',
        id: message.id,
        error: { code: STREAM_ENDED, message: 'the connection was lost' },
      });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  override async close(): Promise<void> {
    await within(GOODBYE_MS, this.terminateSession()).catch(() => {});
    await super.close();
  }
}
