import { createContext, type VNode } from 'preact';
import { useContext, useMemo, useState } from 'preact/hooks';
import { useFetched } from '../lib/api.ts';
import { cost, counted, elapsed } from '../lib/format.ts';
import { useClock } from '../lib/live.ts';
import type { Call, Session, Step } from '../lib/trace.ts';
import type { Outcome, RunView } from '../types.ts';
import { Markdown } from '../ui/markdown.tsx';
import { Fold, Loaded, type State, Status } from '../ui/parts.tsx';
import { StopButton } from './buttons.tsx';

const SHOWN_STEPS = 100;

/** The runs that the page follows. An external agent's task is the run with the id of its subsession. */
export const Runs = createContext<ReadonlyMap<string, RunView>>(new Map());

/** A session whose worker died never says that it has ended. */
export function stateOf({ id, end }: Session, isRunLive: boolean, runs: ReadonlyMap<string, RunView>): State {
  const task = runs.get(id);
  if (end) return end.outcome.status;
  if (task ? task.finishedAt : !isRunLive) return 'cancelled';
  return task?.stoppedBy ? 'stopping' : 'running';
}

export function isAtWork(state: State): boolean {
  return state === 'running' || state === 'stopping';
}

export function Steps({ steps, isLive }: { steps: Step[]; isLive: boolean }): VNode {
  // Fixed when first drawn, so that nothing vanishes from under a reader as steps are added.
  const [hidden, setHidden] = useState(Math.max(steps.length - SHOWN_STEPS, 0));
  return (
    <div class="steps">
      {hidden > 0 && (
        <button type="button" class="small" onClick={() => setHidden(0)}>
          Show {counted(hidden, 'earlier step')}
        </button>
      )}
      {steps.map((step, index) =>
        step.type === 'subsession' ? (
          <Subsession key={step.key} session={step.session} isRunLive={isLive} />
        ) : (
          index >= hidden && <Row key={step.key} step={step} isLive={isLive} />
        ),
      )}
    </div>
  );
}

function Row({ step, isLive }: { step: Exclude<Step, { type: 'subsession' }>; isLive: boolean }): VNode {
  return useMemo(() => {
    if (step.type === 'call') return <CallRow call={step} isLive={isLive} />;
    return step.type === 'text' ? <Markdown text={step.text} /> : <p class="status-line">{step.text}</p>;
  }, [step, isLive]);
}

function CallRow({ call, isLive }: { call: Call; isLive: boolean }): VNode {
  const { name, summary, result, seq, id } = call;
  const line = (
    <>
      <span class="mono">{name}</span>
      <span class="clipped muted">{summary}</span>
      {result ? result.isError && <Status state="failed" isBare /> : isLive && <Status state="running" isBare />}
    </>
  );
  return (
    <Fold class="call" summary={line}>
      {() => (
        <>
          <Detail path={`/events/${seq}?call=${encodeURIComponent(id)}`} />
          {result && <Detail path={`/events/${result.seq}`} />}
        </>
      )}
    </Fold>
  );
}

function Detail({ path }: { path: string }): VNode {
  return (
    <Loaded from={useFetched<{ text: string }>(path)}>
      {({ text }) => (
        <pre class="detail" tabIndex={0}>
          {text || '(nothing)'}
        </pre>
      )}
    </Loaded>
  );
}

function Subsession({ session, isRunLive }: { session: Session; isRunLive: boolean }): VNode {
  const { id, agent, model, steps, end, briefing, spending, startedAt, seenAt } = session;
  const runs = useContext(Runs);
  const state = stateOf(session, isRunLive, runs);
  const isLive = isAtWork(state);
  const now = useClock(isLive);
  const last = steps.at(-1);
  const doing = last?.type === 'call' ? `${last.name} ${last.summary}` : last?.type === 'status' && last.text;
  const line = (
    <>
      <strong class="clipped">{agent}</strong>
      <span class="grow clipped muted">{(isLive && doing) || model}</span>
      <span class="muted figure">{elapsed((isLive ? now : seenAt) - startedAt)}</span>
      {spending.tokens > 0 && <span class="muted figure">{cost(spending)}</span>}
      <Status state={state} />
    </>
  );
  return (
    <Fold class="subsession" id={id} summary={line}>
      {() => (
        <>
          <p class="group">Briefing</p>
          {briefing && <Briefing {...briefing} />}
          {steps.length > 0 && <p class="group">Progress</p>}
          <Steps steps={steps} isLive={isLive} />
          {end && <p class="group">Result</p>}
          {end && <Result outcome={end.outcome} />}
          {state === 'running' && runs.has(id) && <StopButton ids={[id]} label="Stop this task" />}
        </>
      )}
    </Fold>
  );
}

export function Briefing({ seq, text, isCut }: NonNullable<Session['briefing']>): VNode {
  const [isWhole, setWhole] = useState(false);
  if (isWhole) return <Detail path={`/events/${seq}`} />;
  return (
    <div>
      <pre class="detail" tabIndex={0}>
        {isCut ? `${text}…` : text}
      </pre>
      {isCut && (
        <button type="button" class="small" onClick={() => setWhole(true)}>
          Show all of it
        </button>
      )}
    </div>
  );
}

function Result({ outcome }: { outcome: Outcome }): VNode {
  return (
    <>
      {outcome.status === 'cancelled' && <p class="muted">Cancelled before it had one.</p>}
      {'reason' in outcome && <p class="notice bad">{outcome.reason}</p>}
      {'text' in outcome && <Markdown text={outcome.text} />}
    </>
  );
}
