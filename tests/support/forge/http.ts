import http, { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Call {
  method: string;
  /** Still percent-encoded, without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  raw: Buffer;
  json: any;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  /** Bytes, or a value to send as JSON. */
  body?: unknown;
}

/** An error answer. A `violation` is one that a correct client never gets. */
export class Refusal extends Error {
  reply: Reply;
  violation: boolean;

  constructor(status: number, message: string, { violation = false, headers = {} } = {}) {
    super(message);
    this.reply = { status, headers, body: { message } };
    this.violation = violation;
  }
}

export const violation = (status: number, message: string) => new Refusal(status, message, { violation: true });

export type Routes = Record<string, (call: Call, params: Record<string, string>) => Reply>;

/** Finds the call among routes such as `GET /users/:name`, all under `prefix`. */
export function dispatch(routes: Routes, prefix: string, call: Call) {
  for (const [route, handle] of Object.entries(routes)) {
    const pattern = route.replace(' ', ` ${prefix}`).replace(/:(\w+)/g, '(?<$1>[^/]+)');
    const match = new RegExp(`^${pattern}$`).exec(`${call.method} ${call.path}`);
    if (!match) continue;
    const params = Object.entries(match.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
    return handle(call, Object.fromEntries(params));
  }
  throw violation(404, 'Not Found: no such route');
}

/** One page of a list, with a `Link` to the next. */
export function page(call: Call, url: string, items: unknown[], defaultSize: number): Reply {
  const size = Math.min(Number(call.query.get('per_page') ?? defaultSize), 100);
  const number = Number(call.query.get('page') ?? 1);
  const next = new URL(`${call.path}?${call.query}`, url);
  next.searchParams.set('page', String(number + 1));
  return {
    status: 200,
    headers: number * size < items.length ? { link: `<${next}>; rel="next"` } : {},
    body: items.slice((number - 1) * size, number * size),
  };
}

export interface FailOptions {
  times?: number;
  /** The request takes effect, and only its answer is lost. */
  afterEffect?: boolean;
  /** A 429 has `retry-after: 0` unless this says otherwise. */
  headers?: Record<string, string>;
  message?: string;
  /** The whole body, in place of a message. */
  body?: unknown;
}

export interface Tls {
  key: string | Buffer;
  cert: string | Buffer;
}

export async function listen(handle: (call: Call) => Reply | Promise<Reply>, violations: string[], tls?: Tls) {
  const requests: { method: string; path: string; status: number }[] = [];
  const failures: (FailOptions & { matcher: RegExp; status: number; times: number })[] = [];

  async function answer(call: Call): Promise<Reply> {
    try {
      if (call.raw.length > 0 && call.headers['content-type']?.includes('json')) call.json = JSON.parse(`${call.raw}`);
      return await handle(call);
    } catch (error) {
      const refusal = error instanceof Refusal ? error : violation(500, `The fake failed: ${error}`);
      if (refusal.violation) violations.push(`${call.method} ${call.path}: ${refusal.message}`);
      return refusal.reply;
    }
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const { pathname: path, searchParams: query } = new URL(request.url!, 'http://fake');
    const method = request.method!;
    const call = { method, path, query, headers: request.headers, raw: await buffer(request), json: {} };
    const failure = failures.find(({ matcher, times }) => times > 0 && `${method} ${path}`.search(matcher) >= 0);
    if (failure) failure.times--;
    if (failure?.afterEffect) await answer(call);
    const { status, headers, body } = failure ? failed(failure.status, failure) : await answer(call);

    requests.push({ method, path, status });
    if (status === 0) response.destroy();
    else if (Buffer.isBuffer(body)) response.writeHead(status, headers).end(body);
    else response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  }

  const server = tls ? https.createServer(tls) : http.createServer();
  server.on('request', (request, response) => serve(request, response).catch(() => response.destroy()));
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));

  return {
    origin: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    /** Answers the next matching "METHOD path" with `status`. Status 0 drops the connection. */
    failNext(matcher: RegExp, status: number, options: FailOptions = {}) {
      failures.push({ ...options, matcher, status, times: options.times ?? 1 });
    },
    close: () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

function failed(
  status: number,
  { headers, message = http.STATUS_CODES[status], body = { message } }: FailOptions,
): Reply {
  return { status, headers: headers ?? (status === 429 ? { 'retry-after': '0' } : {}), body };
}

/** Resolves to the status. It bypasses `fetch`, so that a proxy set up for the bot does not carry it. */
export function post(url: string, { headers, body }: { headers: Record<string, string>; body: Buffer }) {
  return new Promise<number>((resolve, reject) => {
    http
      .request(url, { method: 'POST', headers, agent: false, signal: AbortSignal.timeout(10_000) }, (response) =>
        resolve(response.resume().statusCode!),
      )
      .on('error', reject)
      .end(body);
  });
}
