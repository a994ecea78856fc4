import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { messageOf, UserError } from '../base/errors.ts';
import { passFence } from '../base/fence.ts';
import type { Log } from '../base/log.ts';

const TIMEOUT_MS = 30_000;
const HURRIED_TIMEOUT_MS = 10_000;
export const FILE_TIMEOUT_MS = 120_000;
export const RETRY_DELAYS_MS = [250, 1_000, 3_000];
export const MAX_REDIRECTS = 3;
const MAX_LIMIT_WAITS = 4;
const MAX_LIMIT_WAIT_MS = 15 * 60_000;
const GRAPHQL_PATH = /^(?:\/api)?\/graphql$/;
/** How GitHub names a rate limit, which it also sends as a 403, as a 422, and from GraphQL as a 200. */
const LIMIT_WORDS = /secondary rate|submitted too quickly|"type":"RATE_LIMIT/i;

/** A request that failed. Without a `status`, no answer arrived. */
export class ForgeError extends UserError {
  readonly status: number | undefined;
  /** The platform's own words. */
  readonly detail: string;

  constructor(message: string, { status, detail = '' }: { status?: number; detail?: string } = {}) {
    super(message);
    this.status = status;
    this.detail = detail;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ForgeError {
  return error instanceof ForgeError && statuses.some((status) => status === error.status);
}

/** For `catch`: undefined after a refusal with one of the statuses. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
    return undefined;
  };
}

/** False when someone has just deleted what was to be changed. */
export async function found(change: Promise<unknown>): Promise<boolean> {
  return (await change.then(() => true, ignoring(404))) ?? false;
}

/** Tries again after a failure that may pass, or has one of `statuses`. It may have taken effect all the same. */
export async function retrying<T>(attempt: (isRetry: boolean) => Promise<T>, statuses: number[] = []): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(failures > 0);
    } catch (error) {
      const delay = RETRY_DELAYS_MS[failures];
      const mayPass = error instanceof ForgeError && (error.status === undefined || error.status >= 500);
      if (delay === undefined || !(mayPass || hasStatus(error, ...statuses))) throw error;
      await sleep(delay);
    }
  }
}

export interface Refusal {
  status: number;
  detail: string;
  headers: Headers;
}

export interface Service {
  name: string;
  /** The API's address. Requests go to its origin and nowhere else. */
  url: string;
  urlVariable: string;
  /** What the operator should do about a refusal. */
  fixFor(refusal: Refusal): string | undefined;
  log: Log;
  timeoutMs?: number;
}

export interface Call {
  method: string;
  headers: Record<string, string>;
  body?: RequestInit['body'];
  /** Tried once, with a short timeout, and failed rather than held under a rate limit. */
  isHurried?: boolean;
  /** The answer need not be JSON and is left unread. A redirect to another host is returned, not followed. */
  isFile?: boolean;
}

/** Resolves to a successful JSON answer that has fully arrived, or throws a `ForgeError`. */
export type Send = (url: string, call: Call) => Promise<Response>;

/**
 * The transport under both SDKs, whose own retries would post a comment twice. Only reads are repeated here.
 * Requests that share a rate limit share one `Send`: none is delayed until the platform says so, and then all wait.
 */
export function createTransport({ name, url: api, urlVariable, fixFor, log, timeoutMs = TIMEOUT_MS }: Service): Send {
  const checkUrl = `Check that ${urlVariable} is the address that ${name} shows in a browser.`;
  const { origin } = new URL(api);
  const limits = { rest: { until: 0 }, graphql: { until: 0 } };

  /** There is no `text` for a file. */
  async function exchange(url: URL, call: Call, redirects = 0): Promise<{ response: Response; text?: string }> {
    if (url.origin !== origin || redirects > MAX_REDIRECTS) {
      throw new UserError(`${name} sent the bot on to ${url.origin}${url.pathname}. ${checkUrl}`);
    }
    const { isHurried, isFile, ...init } = call;
    const signal = AbortSignal.timeout(isHurried ? HURRIED_TIMEOUT_MS : isFile ? FILE_TIMEOUT_MS : timeoutMs);
    let response: Response;
    let text: string;
    try {
      // Left to itself, fetch would take GitLab's token to another host and turn a POST into a GET.
      response = await fetch(url, { ...init, redirect: 'manual', signal });
      if (isFile && (response.ok || (redirectOf(response) ?? url).origin !== origin)) return { response };
      text = await response.text();
    } catch (error) {
      throw new ForgeError(`${name} did not answer at ${url.origin}: ${whyUnreachable(error, urlVariable)}`);
    }
    const target = redirectOf(response);
    return target ? exchange(target, call, redirects + 1) : { response, text };
  }

  async function send(url: URL, call: Call, waits = 0): Promise<Response> {
    const isGraphql = GRAPHQL_PATH.test(url.pathname);
    const limit = isGraphql ? limits.graphql : limits.rest;
    if (limit.until - Date.now() > (call.isHurried ? 0 : MAX_LIMIT_WAIT_MS)) throw rateLimited(name, limit.until);
    while (limit.until > Date.now()) await sleep(limit.until - Date.now());

    if (call.method !== 'GET') await passFence();
    const { response, text } = await exchange(url, call);
    const { status, headers } = response;
    const request = `${call.method} ${url.pathname}`;
    log.debug({ status }, `${name}: ${request}`);
    if (text === undefined) return response;
    const json = parseJson(text);
    const isOk = response.ok && !(isGraphql && LIMIT_WORDS.test(detailOf(json) ?? ''));
    if (isOk && (json !== undefined || status === 204)) {
      // Octokit's paging reads the address.
      return Object.defineProperty(new Response(text || null, { status, headers }), 'url', { value: url.href });
    }
    if (isOk) throw new UserError(`${name} answered ${request} with something other than JSON. ${checkUrl}`);

    const refusal = { status, headers, detail: detailOf(json) ?? response.statusText };
    const wait = limitWait(refusal, waits);
    if (wait === undefined) {
      const fix = status >= 500 ? `Try again when ${name} has recovered.` : (fixFor(refusal) ?? '');
      throw new ForgeError(`${name} answered ${request} with ${status} (${refusal.detail}). ${fix}`.trim(), refusal);
    }
    // GitHub's search has a small limit of its own, which must not hold up everything else.
    if (headers.get('x-ratelimit-resource') === 'search') throw rateLimited(`${name}'s search`, Date.now() + wait);
    limit.until = Math.max(limit.until, Date.now() + wait);
    if (call.isHurried || waits === MAX_LIMIT_WAITS) throw rateLimited(name, limit.until);
    log.warn(`${name}'s rate limit is reached until ${new Date(limit.until).toISOString()}.`);
    return send(url, call, waits + 1);
  }

  return (url, call) => {
    const attempt = (): Promise<Response> => send(new URL(url), call);
    return call.method === 'GET' && !call.isHurried ? retrying(attempt) : attempt();
  };
}

export function redirectOf({ status, headers, url }: Response): URL | undefined {
  const location = status >= 300 && status < 400 && headers.get('location');
  return (location && URL.parse(location, url)) || undefined;
}

/** How long a rate limit asks to wait, or undefined for any other refusal. */
function limitWait({ status, headers, detail }: Refusal, waits: number): number | undefined {
  const isLimit = status === 429 || LIMIT_WORDS.test(detail);
  if (!isLimit && status !== 403) return undefined;
  const seconds = Number.parseInt(headers.get('retry-after') ?? '', 10);
  if (seconds >= 0) return seconds * 1000;
  const reset = Number(headers.get('x-ratelimit-reset')) * 1000;
  if (reset && headers.get('x-ratelimit-remaining') === '0') return Math.max(reset - Date.now(), 0) + 1000;
  return isLimit ? 60_000 * 2 ** waits : undefined;
}

function rateLimited(name: string, until: number): ForgeError {
  const message = `The bot has used up its rate limit on ${name}. Try again after ${new Date(until).toISOString()}.`;
  return new ForgeError(message, { status: 429 });
}

function whyUnreachable(error: unknown, urlVariable: string): string {
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const code = cause instanceof Error && 'code' in cause ? String(cause.code) : '';
  const fix = /CERT|SIGNATURE/.test(code)
    ? "If a private authority issued its certificate, set NODE_EXTRA_CA_CERTS to that authority's PEM file."
    : `Check ${urlVariable}, the network and HTTPS_PROXY.`;
  return `${messageOf(cause) || code}. ${fix}`;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const errorBody = z.record(z.string(), z.unknown());

function detailOf(json: unknown): string | undefined {
  const { message, error, error_description, errors } = errorBody.safeParse(json).data ?? {};
  const details = [message ?? error_description ?? error, errors].filter(Boolean);
  const text = details.map((detail) => (typeof detail === 'string' ? detail : JSON.stringify(detail))).join(': ');
  return text.slice(0, 300) || undefined;
}
