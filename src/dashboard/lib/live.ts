import { useEffect, useState } from 'preact/hooks';
import type { RunView, Update } from '../types.ts';
import { API, call, SIGNED_IN, SIGNED_OUT } from './api.ts';
import { fold, type Trace } from './trace.ts';

const RECONNECT_MS = 1000;

export interface Live {
  runs: ReadonlyMap<string, RunView>;
  traces: ReadonlyMap<string, Trace>;
  draft?: { run: string; text: string };
  /** All that was stored when the page opened has arrived. */
  isLoaded: boolean;
  isCutOff: boolean;
}

/** Follows a chat or a run. Give the component that calls this a `key`, so that another path starts afresh. */
export function useLive(path: string): Live {
  const [shown, show] = useState<Live>({ runs: new Map(), traces: new Map(), isLoaded: false, isCutOff: false });

  useEffect(() => {
    let live: Live = { runs: new Map(), traces: new Map(), isLoaded: false, isCutOff: false };
    let source: EventSource | undefined;
    let retry: number | undefined;
    let after = '0';

    function disconnect(): void {
      source?.close();
      clearTimeout(retry);
    }

    // A browser opens six connections to a host, so tabs that are out of sight let go of theirs.
    function connect(): void {
      disconnect();
      if (document.hidden) return;
      source = new EventSource(`${API}${path}/stream?after=${after}`);
      source.onmessage = ({ data, lastEventId }) => {
        after = lastEventId;
        live = updated(live, JSON.parse(data));
        if (live.isLoaded) show(live);
      };
      // Left to itself, an EventSource gives up at the first error page of a proxy.
      source.onerror = async () => {
        disconnect();
        retry = window.setTimeout(connect, RECONNECT_MS);
        show({ ...live, isCutOff: true });
        const session = await call<{ user?: string }>('GET', '/session').catch(() => undefined);
        if (!session || session.user) return;
        disconnect();
        dispatchEvent(new Event(SIGNED_OUT));
      };
    }

    connect();
    document.addEventListener('visibilitychange', connect);
    addEventListener(SIGNED_IN, connect);
    return () => {
      disconnect();
      document.removeEventListener('visibilitychange', connect);
      removeEventListener(SIGNED_IN, connect);
    };
  }, [path]);
  return shown;
}

function updated(live: Live, { runs, entries, draft, isPartial }: Update): Live {
  return {
    runs: runs.length > 0 ? new Map([...live.runs, ...runs.map((run) => [run.id, run] as const)]) : live.runs,
    traces: fold(live.traces, entries),
    draft: draft && { run: draft.run, text: (live.draft?.text ?? '').slice(0, draft.from) + draft.text },
    isLoaded: live.isLoaded || !isPartial,
    isCutOff: false,
  };
}

/** The time, which moves on only while something is running. */
export function useClock(isTicking: boolean): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => tick(Date.now()), 500) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}
