import type { HttpFailure, ProviderName } from './types.ts';

type Refusal = [status: number, code: string, message: string];

/** Each provider's status, code and wording. `%s` stands for the model, the key or the broken rule. */
const REFUSALS: Record<ProviderName, Record<HttpFailure | 'key' | 'invalid', Refusal>> = {
  anthropic: {
    key: [401, 'authentication_error', 'invalid x-api-key'],
    invalid: [400, 'invalid_request_error', '%s'],
    overflow: [400, 'invalid_request_error', 'prompt is too long: 1000512 tokens > 1000000 maximum'],
    'unknown-model': [404, 'not_found_error', 'model: %s'],
    image: [400, 'invalid_request_error', 'Could not process image'],
    overloaded: [529, 'overloaded_error', 'Overloaded'],
    'rate-limit': [429, 'rate_limit_error', 'This request would exceed your rate limit'],
    quota: [429, 'rate_limit_error', 'You have reached your API usage limits'],
  },
  openai: {
    key: [401, 'invalid_api_key', 'Incorrect API key provided: %s'],
    invalid: [400, 'invalid_value', '%s'],
    overflow: [400, 'context_length_exceeded', 'Your input exceeds the context window of this model.'],
    'unknown-model': [400, 'model_not_found', "The requested model '%s' does not exist."],
    image: [400, 'invalid_value', 'The image data you provided does not represent a valid image.'],
    overloaded: [503, 'server_error', 'The engine is currently overloaded'],
    'rate-limit': [429, 'rate_limit_exceeded', 'Rate limit reached on tokens per min'],
    quota: [429, 'insufficient_quota', 'You exceeded your current quota, please check your plan and billing details.'],
  },
  openrouter: {
    key: [401, 'authentication', 'User not found.'],
    invalid: [400, 'invalid_request', '%s'],
    overflow: [400, 'context_length_exceeded', 'Provider returned error'],
    'unknown-model': [400, 'invalid_request', '%s is not a valid model ID'],
    image: [404, 'not_found', 'No endpoints found that support image input'],
    overloaded: [503, 'provider_overloaded', 'Provider returned error'],
    'rate-limit': [429, 'rate_limit_exceeded', 'Rate limit exceeded'],
    quota: [402, 'payment_required', 'Insufficient credits'],
  },
  google: {
    key: [400, 'INVALID_ARGUMENT', 'API key not valid. Please pass a valid API key.'],
    invalid: [400, 'INVALID_ARGUMENT', '%s'],
    overflow: [
      400,
      'INVALID_ARGUMENT',
      'The input token count (1100000) exceeds the maximum number of tokens allowed.',
    ],
    'unknown-model': [404, 'NOT_FOUND', 'models/%s is not found for API version v1main'],
    image: [400, 'INVALID_ARGUMENT', 'Request contains an invalid argument.'],
    overloaded: [503, 'UNAVAILABLE', 'The model is overloaded.'],
    'rate-limit': [
      429,
      'RESOURCE_EXHAUSTED',
      'You exceeded your current quota, please check your plan and billing details.',
    ],
    quota: [429, 'RESOURCE_EXHAUSTED', 'Your prepayment credits are depleted.'],
  },
  local: {
    key: [401, 'authentication_error', 'Invalid API Key'],
    invalid: [400, 'invalid_request_error', '%s'],
    overflow: [400, 'exceed_context_size_error', 'the request exceeds the available context size'],
    'unknown-model': [404, 'not_found_error', "model '%s' not found"],
    image: [500, 'server_error', 'image input is not supported'],
    overloaded: [503, 'unavailable_error', 'Loading model'],
    'rate-limit': [429, 'rate_limit_error', 'Too many requests'],
    quota: [429, 'insufficient_quota', 'Budget exceeded'],
  },
};

const RETRY_INFO = 'type.googleapis.com/google.rpc.RetryInfo';

export function httpError(provider: ProviderName, kind: HttpFailure | 'key' | 'invalid', subject: string) {
  const [status, code, wording] = REFUSALS[provider][kind];
  const message = wording.replace('%s', () => subject);
  const details = kind === 'quota' ? { error_code: 'enforced_spend_limit_reached' } : undefined;
  // Gemini names the wait in the body, and in no header.
  const retryInfo =
    provider === 'google' && kind === 'rate-limit' ? [{ '@type': RETRY_INFO, retryDelay: '0.01s' }] : undefined;
  const body = {
    anthropic: { type: 'error', error: { type: code, message, details } },
    openai: { error: { message, type: 'invalid_request_error', code } },
    openrouter: { error: { code: status, message, metadata: { error_type: code } } },
    google: [{ error: { code: status, message, status: code, details: retryInfo } }],
    local: { error: { code: status, message, type: code } },
  }[provider];
  const wait = kind === 'overloaded' || (kind === 'rate-limit' && !retryInfo) ? { 'retry-after': '0.01' } : {};
  return { status, headers: { 'content-type': 'application/json', ...wait }, body: JSON.stringify(body) };
}
