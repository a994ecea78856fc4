import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import { type Price, type Provider, whyUnusable } from '../config/providers.ts';
import type { ThinkingLevel } from '../config/thinking.ts';
import { callOnce } from './call.ts';
import { blamesRequest, CallFailure, explain, mayPass } from './failure.ts';
import { knownWindow } from './lineage.ts';
import { splitModel } from './names.ts';
import { conversationFor } from './replay.ts';
import { plainerLevel } from './thinking.ts';
import { postDirectly, type Transport } from './transport.ts';
import {
  ContextOverflow,
  type ModelChain,
  type ModelChoice,
  type ModelReply,
  type ModelRequest,
  type Models,
} from './types.ts';

export interface ModelsOptions {
  providers: ReadonlyMap<string, Provider>;
  /** The operator's, by `provider:name`. They beat built-in and reported prices. */
  prices: Record<string, Price>;
  /** How long a call may stay silent. */
  timeoutSeconds: number;
  /** For each model of a chain. */
  maxRetries: number;
  transport?: Transport;
  log: Log;
}

type Outcome = { outcome: 'answered'; reply: ModelReply } | { outcome: 'failed'; reason: string };

const FIRST_BACKOFF_MS = 250;
/** Rate limits are counted by the minute, so a quick retry would only use up a try. */
const FIRST_RATE_LIMIT_BACKOFF_MS = 4000;
/** A provider that asks for a longer wait than this is given up on. */
const LONGEST_WAIT_MS = 60_000;
/** What OpenRouter asks for while other calls hold the account's credit. Its other models are held up as well. */
const LONGEST_BALANCE_WAIT_MS = 120_000;
const COOL_OFF_MS = 60_000;

const LOCAL_WINDOW = 32_768;
const CLOUD_WINDOW = 128_000;

export function createModels(options: ModelsOptions): Models {
  const { providers, prices, timeoutSeconds, maxRetries, transport = postDirectly, log } = options;
  /** When each model was last given up on, until it answers again. */
  const downSince = new Map<string, number>();
  /** What worked instead, for each model and level that was refused. */
  const standInLevels = new Map<string, ThinkingLevel | undefined>();

  async function complete(chain: ModelChain, request: ModelRequest): Promise<ModelReply> {
    const watched = { ...request, onStart: once(() => request.onStart?.()) };
    const cooling = ({ model }: ModelChoice): number => Number(Date.now() - (downSince.get(model) ?? 0) < COOL_OFF_MS);
    const order = chain.toSorted((a, b) => cooling(a) - cooling(b));
    const reasons = new Map<string, string>();
    for (const [index, choice] of order.entries()) {
      const next = order[index + 1];
      // A model that was down gets one try to show that it is back, unless it is the last hope.
      const result = await ask(choice, watched, next && downSince.has(choice.model) ? 0 : maxRetries);
      if (result.outcome === 'answered') return result.reply;
      reasons.set(choice.model, result.reason);
      if (next) request.onRetry?.({ failed: choice.model, next: next.model, reason: result.reason });
    }
    const lines = [...new Set(chain.map(({ model }) => `- \`${model}\`: ${reasons.get(model)}`))];
    throw new UserError(`No model could answer.\n${lines.join('\n')}`);
  }

  async function ask({ model, thinkingLevel }: ModelChoice, request: ModelRequest, retries: number): Promise<Outcome> {
    const { provider: providerName } = splitModel(model);
    const provider = providers.get(providerName);
    if (!provider)
      return { outcome: 'failed', reason: `there is no provider called ${providerName}. Check the model's name.` };
    const unusable = whyUnusable(provider);
    if (unusable) return { outcome: 'failed', reason: `${unusable}.` };

    const target = { model, provider, price: prices[model], timeoutSeconds, transport };
    const levelKey = `${model} ${thinkingLevel}`;
    let level = standInLevels.has(levelKey) ? standInLevels.get(levelKey) : thinkingLevel;
    let conversation = conversationFor(model, request, false);
    let retried = 0;
    for (;;) {
      request.signal.throwIfAborted();
      try {
        const reply = await callOnce(target, level, conversation, request);
        downSince.delete(model);
        if (level !== thinkingLevel) standInLevels.set(levelKey, level);
        return { outcome: 'answered', reply };
      } catch (failure) {
        request.signal.throwIfAborted();
        if (!(failure instanceof CallFailure)) throw failure;
        if (failure.kind === 'overflow') throw new ContextOverflow(`The conversation is too long for ${model}.`);
        log.info(
          { model, thinking: level ?? 'default', kind: failure.kind, detail: failure.message.slice(0, 1000) },
          'A model call failed',
        );

        const reason = explain(failure, provider);
        let wait = 0;
        if (failure.kind === 'replay' && conversation.replays) {
          conversation = conversationFor(model, request, true);
        } else if (failure.kind === 'thinking' && level) {
          level = plainerLevel(level);
        } else {
          wait = failure.retryAfterMs ?? backoff(failure, retried);
          const longest = failure.kind === 'low-balance' ? LONGEST_BALANCE_WAIT_MS : LONGEST_WAIT_MS;
          if (!mayPass(failure) || retried++ >= retries || wait > longest) {
            if (!blamesRequest(failure)) downSince.set(model, Date.now());
            return { outcome: 'failed', reason };
          }
        }
        request.onRetry?.({ failed: model, next: model, reason });
        await sleep(wait, undefined, { signal: request.signal }).catch(() => request.signal.throwIfAborted());
      }
    }
  }

  function contextWindow(model: string): number {
    const { provider: providerName, name } = splitModel(model);
    const provider = providers.get(providerName);
    return (
      provider?.contextWindow ??
      knownWindow(name) ??
      (provider?.type === 'openai-compatible' ? LOCAL_WINDOW : CLOUD_WINDOW)
    );
  }

  return { complete, contextWindow };
}

/** Jittered, so that subagents that failed together do not retry together. */
function backoff({ kind }: CallFailure, retried: number): number {
  const first = kind === 'rate-limit' ? FIRST_RATE_LIMIT_BACKOFF_MS : FIRST_BACKOFF_MS;
  return Math.min(first * 4 ** retried, LONGEST_WAIT_MS / 2) * (0.75 + Math.random() / 2);
}

function once(action: () => void): () => void {
  let done = false;
  return () => {
    if (!done) action();
    done = true;
  };
}
