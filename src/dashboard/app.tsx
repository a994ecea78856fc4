import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Route, Router, useLocation } from 'preact-iso/router';
import { ChatPage } from './chat/chat.tsx';
import { NewChatPage } from './chat/new-chat.tsx';
import { call, Failure, SIGNED_IN, SIGNED_OUT, useFetched } from './lib/api.ts';
import { RunPage } from './runs/run.tsx';
import { RunsPage } from './runs/runs.tsx';
import { SetUpPage } from './set-up.tsx';
import { AccessPage } from './settings/access.tsx';
import { AgentPage, AgentsPage } from './settings/agents.tsx';
import { ConfigurationPage } from './settings/configuration.tsx';
import { KeysPage } from './settings/keys.tsx';
import { MachinePage } from './settings/machine.tsx';
import { ServerPage } from './settings/server.tsx';
import { SkillPage, SkillsPage } from './settings/skills.tsx';
import { ToolsPage } from './settings/tools.tsx';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';
import type { RunPage as Runs } from './types.ts';
import { Page } from './ui/parts.tsx';

const PAGES = {
  '': Home,
  setup: SetUpPage,
  chat: NewChatPage,
  'chat/:id': ChatPage,
  runs: RunsPage,
  'runs/:id': RunPage,
  skills: SkillsPage,
  'skills/:id/:tab?': SkillPage,
  'configuration/agent': ConfigurationPage,
  'settings/agents': AgentsPage,
  'settings/add-agent': AgentPage,
  'settings/agents/:id': AgentPage,
  'settings/tools': ToolsPage,
  'settings/add-server': ServerPage,
  'settings/add-machine': MachinePage,
  'settings/tools/:id': ServerPage,
  'settings/access': AccessPage,
  'settings/keys': KeysPage,
};

interface Session {
  user?: string;
  failure?: Failure;
}

const ENDED = new Failure(401, { error: 'Your sign-in has ended. Sign in again to go on where you were.' });

export function App(): VNode {
  const [session, setSession] = useState<Session>();
  // Outlasts the session, and so does the page, which waits out of sight with whatever has been typed into it.
  const [lastUser, setLastUser] = useState<string>();

  useEffect(() => {
    const enter = (): Promise<void> => findSession().then(setSession);
    void enter();
    // A link that is pasted into an open tab changes only the fragment.
    addEventListener('hashchange', enter);
    addEventListener(SIGNED_OUT, () => setSession((last) => (last?.user ? { failure: ENDED } : last)));
  }, []);

  const user = session?.user;
  useEffect(() => {
    if (!user) return;
    setLastUser(user);
    dispatchEvent(new Event(SIGNED_IN));
  }, [user]);

  function forget(): void {
    setSession({});
    setLastUser(undefined);
  }

  const owner = user ?? lastUser;
  const routes = Object.entries(PAGES).map(([path, page]) => (
    <Route key={path} path={`/dashboard/${path}`} component={page} />
  ));
  return (
    <>
      {session && !user && <SignIn failure={session.failure} onSignedIn={setSession} />}
      {owner && (
        <div hidden={!user}>
          <Shell user={owner} onSignedOut={forget}>
            <Router>
              {routes}
              <Route default component={Lost} />
            </Router>
          </Shell>
        </div>
      )}
    </>
  );
}

async function findSession(): Promise<Session> {
  const link = /^#sign-in=(.*)/.exec(location.hash)?.[1];
  const failed = (failure: unknown): Session => ({ failure: failure instanceof Failure ? failure : undefined });
  if (link) history.replaceState(null, '', location.pathname);
  const linked = link ? await call<Session>('POST', '/session', { link }).catch(failed) : {};
  return linked.user ? linked : { ...linked, ...(await call<Session>('GET', '/session').catch(failed)) };
}

/** A new installation opens on its checklist. */
function Home(): null {
  const { route } = useLocation();
  const { data, failure } = useFetched<Runs>('/runs');
  useEffect(() => {
    if (data || failure) route(data?.runs.length === 0 ? '/dashboard/setup' : '/dashboard/runs', true);
  }, [data, failure, route]);
  return null;
}

function Lost(): VNode {
  return <Page title="There is no such page" up={['Runs', 'runs']} />;
}
