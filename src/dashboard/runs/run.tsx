import type { VNode } from 'preact';
import { useLocation, useRoute } from 'preact-iso/router';
import { useFetched } from '../lib/api.ts';
import { cost, elapsed, percent } from '../lib/format.ts';
import { useLive } from '../lib/live.ts';
import { mainOf, spendingOf, type Trace } from '../lib/trace.ts';
import type { RunRow, RunView } from '../types.ts';
import { Alert, Empty, Fold, Outside, Page, Section, Status, Time } from '../ui/parts.tsx';
import { RetryButton, runState, StopButton } from './buttons.tsx';
import { Changes } from './changes.tsx';
import { Briefing, Runs } from './steps.tsx';
import { Timeline } from './timeline.tsx';
import { Work } from './work.tsx';

export function RunPage(): VNode {
  const { id = '' } = useRoute().params;
  // Asked again, since a retry that triage refuses is deleted.
  const { failure } = useFetched<RunRow>(`/runs/${id}`, 5000);
  if (failure?.status !== 404) return <LiveRun key={id} id={id} />;
  return (
    <Page title="Run" up={['Runs', 'runs']}>
      <Alert failure={failure} />
      <p class="muted">A trigger that is refused leaves no run. The server's log says why.</p>
    </Page>
  );
}

function LiveRun({ id }: { id: string }): VNode {
  const { route } = useLocation();
  const { runs, traces, draft, isCutOff } = useLive(`/runs/${id}`);
  const [run, trace] = [runs.get(id), traces.get(id)];
  if (!run) return isCutOff ? <Reconnecting /> : <p class="page loading muted">Loading…</p>;
  const briefing = mainOf(trace)?.briefing;
  const actions = (
    <>
      {run.chat && (
        <a class="button" href={`/dashboard/chat/${run.chat}`}>
          Open the chat
        </a>
      )}
      {[...runs.values()].some(({ finishedAt, stoppedBy }) => !finishedAt && !stoppedBy) && <StopButton ids={[id]} />}
      {run.retriedAs && (
        <a class="button" href={`/dashboard/runs/${run.retriedAs}`}>
          Open its retry
        </a>
      )}
      {run.mayRetry && <RetryButton id={id} onDone={(next) => route(`/dashboard/runs/${next}`)} />}
    </>
  );
  return (
    <Runs.Provider value={runs}>
      <Page title={run.title} up={['Runs', 'runs']} actions={actions}>
        {isCutOff && <Reconnecting />}
        <Facts run={run} trace={trace} />
        {trace && trace.sessions.size > 0 && (
          <Section title="Timeline">
            <Timeline trace={trace} isLive={!run.finishedAt} />
          </Section>
        )}
        <Section title="What happened">
          <div class="card padded">
            {run.prompt && run.prompt !== run.title && <p class="bubble typed">{run.prompt}</p>}
            {briefing && (
              <Fold class="fold" id="main" summary="What the main agent was told">
                {() => <Briefing {...briefing} />}
              </Fold>
            )}
            <Work run={run} trace={trace} draft={draft?.run === id ? draft.text : undefined} />
            {!trace && !run.answer?.text && (
              <Empty>{run.finishedAt ? 'It ended without a word.' : 'Nothing yet.'}</Empty>
            )}
          </div>
        </Section>
        {run.finishedAt && <Changes runId={id} openLines={500} />}
      </Page>
    </Runs.Provider>
  );
}

export function Reconnecting(): VNode {
  return (
    <p class="notice" role="status">
      The connection was lost. Reconnecting…
    </p>
  );
}

function Facts({ run, trace }: { run: RunView; trace?: Trace }): VNode {
  const { subject, finishedAt } = run;
  const facts = {
    Status: <Status state={runState(run)} />,
    Where: (
      <>
        {run.repository} {subject && <Outside href={subject.url}>{subject.label}</Outside>}
      </>
    ),
    Trigger: [run.cause, run.by].filter(Boolean).join(' by '),
    Started: <Time at={run.createdAt} />,
    Took: finishedAt && elapsed(finishedAt - (run.startedAt ?? run.createdAt)),
    Cost: cost(spendingOf(trace)),
    'From cache': trace?.promptTokens && percent(trace.cachedTokens, trace.promptTokens),
    'Stopped by': run.stoppedBy,
    Changes: run.requestUrl && <Outside href={run.requestUrl}>See the request</Outside>,
  };
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
