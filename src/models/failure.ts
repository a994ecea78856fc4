import { z } from 'zod';
import { redactor } from '../base/secrets.ts';
import type { Provider } from '../config/providers.ts';
import type { Incoming } from './transport.ts';

type Passing = 'outage' | 'rate-limit' | 'low-balance' | 'unreachable' | 'silence' | 'broken-reply';
type Lasting = 'key' | 'forbidden' | 'quota' | 'unknown-model' | 'wrong-url' | 'certificate';
/** The request is at fault, so the model may well serve others. */
type Refused = 'overflow' | 'replay' | 'thinking' | 'flagged' | 'bad-request';

type FailureKind = Passing | Lasting | Refused;

const PASSING: FailureKind[] = ['outage', 'rate-limit', 'low-balance', 'unreachable', 'silence', 'broken-reply'];
const REFUSED: FailureKind[] = ['overflow', 'replay', 'thinking', 'flagged', 'bad-request'];

/** A call that gave no reply. The message holds the provider's own words, and is not fit to publish as it is. */
export class CallFailure extends Error {
  override name = 'CallFailure';
  readonly kind: FailureKind;
  readonly retryAfterMs: number | undefined;

  constructor(kind: FailureKind, message: string, retryAfterMs?: number) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = retryAfterMs;
  }
}

export const mayPass = ({ kind }: CallFailure): boolean => PASSING.includes(kind);

export const blamesRequest = ({ kind }: CallFailure): boolean => REFUSED.includes(kind);

/** Servers refuse an image with any status, and some without saying what they refuse. */
export function mayBlameImages({ kind, message }: CallFailure, { type }: Provider): boolean {
  if (kind === 'bad-request') return true;
  if (['overflow', 'rate-limit', 'low-balance', 'quota'].includes(kind)) return false;
  if (/image|\bvision|multi-?modal/i.test(message)) return true;
  return (
    kind === 'outage' && type === 'openai-compatible' && !/overload|loading|busy|unavailable|gateway/i.test(message)
  );
}

export const cutShort = (): CallFailure => new CallFailure('broken-reply', 'The stream ended before its final event');

const errorFields = z.object({
  message: z.string(),
  code: z.unknown().optional(),
  /** OpenRouter keeps the upstream provider's error here. */
  metadata: z.object({ raw: z.string() }).optional().catch(undefined),
});

/** An error is bare or under `error`, sometimes as a plain string, and Gemini puts all that in a list. */
function readError(body: unknown): z.infer<typeof errorFields> {
  if (Array.isArray(body)) return readError(body[0]);
  if (typeof body === 'string') {
    try {
      return readError(JSON.parse(body));
    } catch {
      return { message: body };
    }
  }
  if (body instanceof Object && 'error' in body) return readError(body.error);
  const fields = errorFields.safeParse(body).data ?? { message: '' };
  return fields.metadata ? { ...fields, message: readError(fields.metadata.raw).message } : fields;
}

const OVERFLOW =
  /prompt is too long|context_length_exceeded|exceeds? (the )?(available |model's )?context|maximum (context|prompt|model) length|input token count.{0,40}exceeds/i;
const WRONG_KEY = /authentication_error|invalid_api_key|API_KEY_INVALID|api key (not valid|expired)|valid api key/i;
const NO_CREDIT =
  /insufficient_quota|spend_limit|credit balance|credits are depleted|specified API usage limits|(key|budget) limit exceeded|billing_error|"quotaId": ?"\w*PerDay/i;
const FLAGGED = /(cyber|bio)_policy|content_policy_violation|content filtering policy|was flagged/i;
const UNKNOWN_MODEL = /model_not_found|not a valid model|invalid model|unknown model/i;
const BAD_REPLAY =
  /signature|encrypted.content|different conversation|required (following|'reasoning') item|blocks.{0,60}cannot be modified/i;
/** The types and codes that stand for a 400 once a stream has begun. */
const INVALID = /"(type|code)": ?"(invalid_\w+|\w*image\w*|data_residency_mismatch)"/;

/** Reads an error from an HTTP response or, without a status, from inside a stream. */
export function failureFrom(body: unknown, response?: Pick<Incoming, 'status' | 'headers'>): CallFailure {
  const { message, code } = readError(body);
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const implied = typeof code === 'number' ? code : INVALID.test(text) ? 400 : undefined;
  const status = response && response.status !== 200 ? response.status : implied;
  const kind = kindOf(status, message, text);
  return new CallFailure(kind, message || `HTTP ${status ?? 200}`, retryAfter(response?.headers, text));
}

function kindOf(status: number | undefined, message: string, body: string): FailureKind {
  // First, since the body then quotes what was flagged.
  if (FLAGGED.test(body)) return 'flagged';
  if (status === 413 || OVERFLOW.test(body)) return 'overflow';
  if (status === 401 || WRONG_KEY.test(body)) return 'key';
  // OpenRouter holds back what each running call might cost, and frees it when the call ends.
  if (body.includes('in_flight_budget')) return 'low-balance';
  if (status === 402 || NO_CREDIT.test(body)) return 'quota';
  if (status === 429 || /rate_limit/.test(body)) return 'rate-limit';
  if (UNKNOWN_MODEL.test(body)) return 'unknown-model';
  if (!status || status >= 500 || status === 408 || status === 409) return 'outage';
  if (status === 403 || status === 407) return 'forbidden';
  if (BAD_REPLAY.test(message)) return 'replay';
  if (status === 404 && /model|no endpoints/i.test(message)) return 'unknown-model';
  if (status === 404 || status === 405 || status < 400) return 'wrong-url';
  return /thinking|reasoning|effort|output_config/i.test(message) ? 'thinking' : 'bad-request';
}

/** Gemini names the wait only in the body, and so does OpenAI once a stream has begun. */
const WAIT_IN_BODY = /(?:(?:retry|try again) in |"retryDelay": ?")([\d.]+)(m?s)\b/i;

function retryAfter(headers: Incoming['headers'] | undefined, body: string): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const [, amount, unit] = WAIT_IN_BODY.exec(body) ?? [];
  const wait = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    after ? Number(after) * 1000 : Number.NaN,
    Date.parse(after) - Date.now(),
    Number(amount) * (unit === 'ms' ? 1 : 1000),
  ].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** The cause and the fix, in words that can be posted in public. */
export function explain({ kind, message }: CallFailure, provider: Provider): string {
  const { name, keyVariable, apiKey } = provider;
  switch (kind) {
    case 'key':
      return keyVariable
        ? `${name} ${apiKey ? 'did not accept the API key' : 'wants an API key'}. Set ${keyVariable} to a valid key.`
        : `${name} wants an API key. Name the variable that holds it in the provider's api_key_env.`;
    case 'forbidden':
      return `${name} refused access. Check that ${keyVariable ? `the key in ${keyVariable}` : 'the bot'} may use this model.`;
    case 'quota':
      return `the ${name} account has no credit left or has reached its spending limit. Add credit or raise the limit.`;
    case 'low-balance':
      return `the ${name} account has too little credit for this many calls at once. Add credit.`;
    case 'flagged':
      return `${name}'s content filter refused the request. Reword it, or choose another model.`;
    case 'unknown-model':
      return `${name} has no such model for this account. Check the model's name.`;
    case 'wrong-url':
      return `the address set for ${name} does not answer as a model API. Check the provider's base URL.`;
    case 'certificate':
      return `the TLS certificate of ${name} is not trusted. For a private authority, set NODE_EXTRA_CA_CERTS.`;
    case 'unreachable':
      return `${name} could not be reached (${message}). Check the provider's base URL, the proxy and the network.`;
    case 'rate-limit':
      return `${name} is limiting the rate of requests. Try again later, or raise the account's limit.`;
    case 'outage':
      return `${name} is overloaded or failing. Try again later.`;
    case 'broken-reply':
      return `the reply from ${name} broke off. Try again later.`;
    case 'silence':
      return `${name} sent nothing for ${message}. Try again later, or raise DAIV_MODEL_REQUEST_TIMEOUT_SECONDS.`;
    default:
      return `${name} refused the request: "${quotable(message, provider)}". Check that the model supports tools, or choose another.`;
  }
}

const MAX_QUOTE = 200;

/** A gateway's error can carry keys, internal addresses and whole payloads. */
function quotable(message: string, { apiKey = '', baseUrl }: Provider): string {
  const [sentence = ''] = redactor([apiKey])(message).split(/\n|\{\s*\\*["']|<[a-z!]/i, 1);
  const hostname = URL.canParse(baseUrl) ? new URL(baseUrl).hostname : baseUrl;
  const text = sentence
    .slice(0, MAX_QUOTE * 2)
    .replace(/\S+/g, (word) =>
      word.includes(hostname) || /:\/\/|\d+(\.\d+){3}|[a-z][\w-]*:\d{2,5}\b|\.(internal|local|svc)\b/i.test(word)
        ? '[address]'
        : word,
    )
    .trim();
  return text.length > MAX_QUOTE ? `${text.slice(0, MAX_QUOTE)}…` : text || 'no reason given';
}
