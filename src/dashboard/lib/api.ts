import { useCallback, useEffect, useRef, useState } from 'preact/hooks';
import type { Refused } from '../types.ts';

export const API = '/dashboard/api';

/** Sent on `window` when the server no longer knows the session. */
export const SIGNED_OUT = 'signed-out';
export const SIGNED_IN = 'signed-in';

const RETRY_MS = 2000;

export class Failure extends Error {
  status: number;
  fields: Record<string, string>;

  constructor(status: number, { error, fields = {} }: Refused) {
    super(error);
    this.status = status;
    this.fields = fields;
  }
}

export async function call<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
  const headers = { 'Content-Type': 'application/json', 'X-Requested-With': 'dashboard' };
  const response = await fetch(API + path, { method, headers, body: JSON.stringify(body) }).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (response?.ok && answer) return answer;
  if (response?.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  throw new Failure(response?.status ?? 0, answer ?? { error: 'The server does not answer. Try again in a moment.' });
}

export interface Fetched<Data> {
  data?: Data;
  failure?: Failure;
  reload(): Promise<void>;
  replace(data: Data): void;
}

/**
 * Fetches again when `path` changes. While the page is in view it does so every `everyMs`, or else until the server
 * answers. No path fetches nothing.
 */
export function useFetched<Data>(path: string | undefined, everyMs?: number): Fetched<Data> {
  const [state, setState] = useState<{ path?: string; data?: Data; failure?: Failure }>({});
  const latest = useRef(0);
  const reload = useCallback(async () => {
    const turn = ++latest.current;
    if (!path) return;
    const result = await call<Data>('GET', path).then(
      (data) => ({ data, failure: undefined }),
      (failure: Failure) => ({ failure }),
    );
    if (turn === latest.current) setState((last) => ({ ...(last.path === path && last), path, ...result }));
  }, [path]);

  const current = state.path === path ? state : {};
  const isUnanswered = current.failure && [0, 502, 503, 504].includes(current.failure.status);
  const pauseMs = everyMs ?? (isUnanswered ? RETRY_MS : undefined);

  useEffect(() => void reload(), [reload]);
  useEffect(() => {
    const timer = pauseMs && setInterval(() => document.hidden || reload(), pauseMs);
    return () => clearInterval(timer);
  }, [reload, pauseMs]);
  const wasRefused = current.failure?.status === 401;
  useEffect(() => {
    if (wasRefused) addEventListener(SIGNED_IN, reload);
    return () => removeEventListener(SIGNED_IN, reload);
  }, [reload, wasRefused]);
  return { ...current, reload, replace: (data) => setState({ path, data }) };
}

export interface Action {
  /** Does nothing while another is under way. */
  run(work: () => Promise<unknown>): Promise<void>;
  isBusy: boolean;
  failure?: Failure;
  clear(): void;
}

export function useAction(): Action {
  const [state, setState] = useState<Pick<Action, 'isBusy' | 'failure'>>({ isBusy: false });
  return {
    ...state,
    clear: () => setState({ isBusy: false }),
    async run(work) {
      if (state.isBusy) return;
      setState({ isBusy: true });
      try {
        await work();
        setState({ isBusy: false });
      } catch (error) {
        setState({ isBusy: false, failure: error instanceof Failure ? error : new Failure(0, { error: `${error}` }) });
      }
    },
  };
}

/** A mistake that the page can see for itself. */
export function mistake(field: string, reason: string): Failure {
  return new Failure(422, { error: reason, fields: { [field]: reason } });
}
