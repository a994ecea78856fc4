import { text } from 'node:stream/consumers';
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { messageOf } from '../base/errors.ts';
import type { Provider } from '../config/providers.ts';
import { CallFailure, failureFrom } from './failure.ts';
import type { Incoming, Transport } from './transport.ts';
import type { Post } from './wire.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs one streamed call, and makes whatever goes wrong a `CallFailure`. The makers' SDKs lend only their types: their
 * clients add headers from the environment, read only their own maker's errors, and are slow to load.
 */
export async function connect<T>(
  provider: Provider,
  { transport, timeoutSeconds, signal }: { transport: Transport; timeoutSeconds: number; signal: AbortSignal },
  call: (post: Post) => Promise<T>,
): Promise<T> {
  const headers = headersFor(provider);
  const ended = new AbortController();
  const cancel = (): void => ended.abort(signal.reason);
  const silence = setTimeout(
    () => ended.abort(new CallFailure('silence', `${timeoutSeconds} seconds`)),
    Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MS),
  );

  async function* post<Event>(path: string, json: unknown): AsyncGenerator<Event> {
    const body = wellFormed(JSON.stringify(json));
    const response = await transport(provider.baseUrl + path, { headers, body, signal: ended.signal }).catch(
      (error: unknown) => {
        throw networkFailure(error);
      },
    );
    const type = response.headers.get('content-type') ?? '';
    const isOk = response.status < 300;
    if (isOk && type.includes('html')) throw new CallFailure('wrong-url', 'The answer is a web page');
    if (!isOk || type.includes('application/json'))
      throw failureFrom(response.body ? await text(response.body) : '', response);
    for await (const { data } of messagesOf(response, () => silence.refresh())) {
      if (!data.trim() || data.startsWith('[DONE]')) continue;
      const event = JSON.parse(data);
      if (event.error) throw failureFrom(event);
      if (event.type !== 'ping') yield event;
    }
  }

  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    return await call(post);
  } catch (error) {
    signal.throwIfAborted();
    ended.signal.throwIfAborted();
    ended.abort();
    throw error instanceof CallFailure ? error : new CallFailure('broken-reply', messageOf(error));
  } finally {
    clearTimeout(silence);
    signal.removeEventListener('abort', cancel);
  }
}

async function* messagesOf({ body }: Incoming, onBytes: () => void): AsyncGenerator<EventSourceMessage> {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  const decoder = new TextDecoder();
  for await (const bytes of body ?? []) {
    onBytes();
    parser.feed(decoder.decode(bytes, { stream: true }));
    yield* messages.splice(0);
  }
  parser.feed('\n\n'); // some servers do not end their last event
  yield* messages;
}

function headersFor({ type, apiKey }: Provider): Record<string, string> {
  if (apiKey && /[^\x20-\x7e]/.test(apiKey)) throw new CallFailure('key', 'The key holds a character that no key has');
  return {
    'content-type': 'application/json',
    'user-agent': 'daiv-ts',
    ...(type === 'anthropic' && { 'anthropic-version': '2023-06-01' }),
    ...(apiKey && (type === 'anthropic' ? { 'x-api-key': apiKey } : { authorization: `Bearer ${apiKey}` })),
  };
}

/** Text cut in the middle of an emoji leaves half a surrogate pair, for which APIs refuse the whole request. */
function wellFormed(json: string): string {
  return json.replace(/(\\\\)|\\ud[89a-f][\da-f]{2}/g, (_half, backslash) => backslash ?? '\ufffd');
}

/** Keeps only the error's code, because its message names the host. */
function networkFailure(error: unknown): CallFailure {
  const { code } = error as { code?: unknown };
  const cause = typeof code === 'string' ? code : 'no connection';
  return new CallFailure(/CERT|UNABLE_TO_VERIFY/.test(cause) ? 'certificate' : 'unreachable', cause);
}
