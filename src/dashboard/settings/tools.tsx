import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { call, useAction, useFetched } from '../lib/api.ts';
import { counted } from '../lib/format.ts';
import type { Connection, Device, ToolServer } from '../types.ts';
import { Locked } from '../ui/form.tsx';
import { Icon } from '../ui/icon.tsx';
import { Alert, Empty, Loaded, Page, Section, Time } from '../ui/parts.tsx';
import { recordsOf, WithSettings } from './settings.tsx';

export function ToolsPage(): VNode {
  const devices = useFetched<Device[]>('/devices', 3000);
  const add = (page: string, label: string): VNode => (
    <a class="button" href={`/dashboard/settings/${page}`}>
      <Icon name="plus" />
      {label}
    </a>
  );
  return (
    <Page title="Tools" intro="MCP servers give agents tools. One with run_agent and cancel_task is an external agent.">
      <Section title="MCP servers" actions={add('add-server', 'Add a server')}>
        <WithSettings>
          {(settings) => {
            const servers = [...recordsOf<ToolServer>(settings, 'mcp_servers')];
            if (servers.length === 0) return <Empty>No servers yet.</Empty>;
            return (
              <ul class="card rows">
                {servers.map(([name, server]) => (
                  <ServerRow key={name} {...{ name, server }} lock={settings.locks[`mcp_servers.${name}`]} />
                ))}
              </ul>
            );
          }}
        </WithSettings>
      </Section>
      <Section
        title="Devices"
        intro="Machines that run daiv bridge."
        actions={add('add-machine', 'Add an agent on a machine')}
      >
        <Loaded from={devices}>
          {(all) =>
            all.length === 0 ? <Empty>No devices yet.</Empty> : <ul class="card rows">{all.map(deviceRow)}</ul>
          }
        </Loaded>
      </Section>
    </Page>
  );
}

function ServerRow({ name, server, lock }: { name: string; server: ToolServer; lock?: string }): VNode {
  const [connection, setConnection] = useState<Connection>();
  const { run, isBusy, failure } = useAction();
  async function test(): Promise<void> {
    setConnection(undefined);
    setConnection(await call('POST', `/servers/${encodeURIComponent(name)}/test`));
  }
  return (
    <li class="wrapping">
      <div class="grow">
        <a class="row-link" href={`/dashboard/settings/tools/${encodeURIComponent(name)}`}>
          {name}
        </a>{' '}
        {!server.enabled && <span class="tag">off</span>} {lock && <Locked by={lock} />}
        <p class="muted clipped">{server.url ?? server.command ?? `${server.server ?? name} on ${server.device}`}</p>
      </div>
      <button type="button" aria-label={`Test ${name}`} onClick={() => run(test)}>
        {isBusy && <Icon name="spinner" />}
        Test
      </button>
      <Alert failure={failure} />
      {connection && (
        <p class={`notice ${connection.outcome === 'failed' ? 'bad' : 'good'}`} role="status">
          {describe(connection, server)}
        </p>
      )}
    </li>
  );
}

function describe(connection: Connection, { repositories }: ToolServer): string {
  if (connection.outcome === 'failed') return `No connection: ${connection.reason}`;
  if (connection.outcome === 'tools')
    return `Connected. ${counted(connection.tools.length, 'tool')}: ${connection.tools.join(', ')}`;
  const unlisted = repositories ? '' : '\nNo repository can use it until you list some.';
  return `Connected to an external agent, ${connection.title}: ${connection.description}${unlisted}`;
}

function deviceRow({ name, online, seenAt, servers }: Device): VNode {
  return (
    <li key={name}>
      <div class="grow">
        <strong>{name}</strong>
        <p class="muted">{seenAt ? `Offers ${servers.join(', ')}` : 'It has never connected.'}</p>
      </div>
      {!online && seenAt && (
        <span class="muted">
          Last seen <Time at={seenAt} />
        </span>
      )}
      <span class={`tag ${online ? 'good' : ''}`}>{online ? 'Online' : 'Offline'}</span>
    </li>
  );
}
