import type { IncomingMessage } from 'node:http';

const CONNECT_MS = 10_000;

interface Outgoing {
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal;
}

export interface Incoming {
  status: number;
  headers: Pick<Headers, 'get'>;
  body: AsyncIterable<Uint8Array> | null;
}

/** Posts once. It never follows a redirect, which would hand the key to another host. */
export type Transport = (url: string, outgoing: Outgoing) => Promise<Incoming>;

/** For a proxy or a private authority, which the global dispatcher knows of. */
export const postByFetch: Transport = (url, outgoing) =>
  fetch(url, { ...outgoing, method: 'POST', redirect: 'manual' }).catch((error: Error) => {
    throw error.cause ?? error;
  });

/** Loading `fetch` is a sixth of the time to a command's first request, and an eighth of its memory. */
export const postDirectly: Transport = async (url, { headers, body, signal }) => {
  // From Node 22 on, an `import` of node:http loads `fetch` after all, for its WebSocket.
  const { request } = /^https:/i.test(url)
    ? process.getBuiltinModule('node:https')
    : process.getBuiltinModule('node:http');
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(url, { method: 'POST', headers, signal, timeout: CONNECT_MS }, resolve).on('error', reject);
    sent.on('timeout', () => {
      if (sent.socket?.connecting) sent.destroy(Object.assign(new Error('No connection'), { code: 'ETIMEDOUT' }));
    });
    sent.end(body);
  });
  return {
    status: response.statusCode ?? 0,
    headers: { get: (name) => response.headers[name]?.toString() ?? null },
    body: response,
  };
};
