import { messageOf } from '../../base/errors.ts';
import { untilAborted } from '../../base/waiting.ts';
import { foldName } from '../../config/fields.ts';
import { allowsRepository, type McpServer, type McpServers } from '../../config/mcp.ts';
import { byCodeUnit } from '../../workspace/order.ts';
import { type AgentResult, type Task, withoutRepeats } from './contract.ts';
import { deviceLink, type Relay } from './device.ts';
import { createDirectLinks, type DirectOptions } from './direct.ts';
import { type Link, type Session, ShuttingDown } from './link.ts';
import { createOffers, type Listing } from './offers.ts';
import { type McpTool, toTool } from './tool.ts';

/** A server that takes whole tasks, with models and tools of its own. */
export interface ExternalAgent {
  /** Its key in the settings. */
  name: string;
  title: string;
  description: string;
  device?: string;
}

/** What the MCP servers give one run. */
export interface OpenMcp {
  tools: McpTool[];
  agents: ExternalAgent[];
  /** Servers that are meant for this repository and give it nothing. A reason continues "It is absent:". */
  absent: { server: string; reason: string }[];
  close(): Promise<void>;
}

export interface OpenOptions {
  servers: McpServers;
  /** Undefined for the user's own checkout, which every server may reach. */
  repository: { path: string; isPublic: boolean } | undefined;
  signal: AbortSignal;
}

interface Named {
  servers: McpServers;
  name: string;
}

export interface Mcp {
  open(options: OpenOptions): Promise<OpenMcp>;
  runAgent(options: Named & Task): Promise<AgentResult>;
  /** `failed` means that the task may still be running. */
  cancelAgent(
    options: Named & { taskId: string },
  ): Promise<{ status: 'cancelled' } | { status: 'failed'; reason: string }>;
  close(): Promise<void>;
}

export function createMcp(options: DirectOptions & { relay?: Relay }): Mcp {
  const { relay, log } = options;
  const direct = createDirectLinks(options);
  const offers = createOffers(log);
  const closing = new AbortController();

  function linkTo(name: string, server: McpServer | undefined): Link {
    if (!server) throw new Error(`there is no MCP server called ${name} in the settings`);
    if (!server.device) return direct.to(name, server);
    if (!relay) throw new Error(`it is on the device ${server.device}, which only the bot's server can reach`);
    return deviceLink(name, server, server.device, { ...options, relay, closing: closing.signal });
  }

  async function list(name: string, server: McpServer): Promise<Listing> {
    try {
      const offline = server.device && (await relay?.whyOffline(server.device));
      return offline ? { kind: 'absent', reason: offline } : await offers(name, server, linkTo(name, server));
    } catch (error) {
      return { kind: 'absent', reason: messageOf(error) };
    }
  }

  async function open({ servers, repository, signal }: OpenOptions): Promise<OpenMcp> {
    const allowed = [...servers]
      .filter(([, server]) => server.enabled && (!repository || allowsRepository(server, repository)))
      .map(([name, server]) => ({ name, server }));
    const listed = Promise.all(
      allowed.sort(byName).map(async (each) => ({ ...each, listing: await list(each.name, each.server) })),
    );

    const tools = new Map<string, McpTool>();
    const agents: ExternalAgent[] = [];
    const absent: OpenMcp['absent'] = [];
    const sessions: Session[] = [];
    for (const { name, server, listing } of await untilAborted(listed, signal)) {
      const place = server.device ? { device: server.device } : {};
      if (listing.kind === 'absent') {
        absent.push({ server: name, reason: listing.reason });
      } else if (listing.kind === 'tools') {
        const session = linkTo(name, server).session();
        sessions.push(session);
        for (const tool of listing.tools.map((each) => toTool(each, { server: name, ...place }, session)))
          tools.set(tool.name, tool);
      } else if (repository && !server.repositories) {
        const reason = `an external agent runs outside the sandbox, so the operator must list this repository under mcp_servers.${name}.repositories`;
        absent.push({ server: name, reason });
      } else {
        agents.push({ name, title: listing.title, description: listing.description, ...place });
      }
    }
    const close = async (): Promise<void> =>
      void (await Promise.allSettled(sessions.map((session) => session.close())));
    return { tools: [...tools.values()].sort(byName), agents, absent, close };
  }

  return {
    open,

    async runAgent({ servers, name, onStatus, ...task }) {
      const server = servers.get(foldName(name));
      if (!server?.enabled || (server.device && !relay)) {
        return { status: 'failed', reason: `The agent ${name} is not available in these settings.` };
      }
      return linkTo(foldName(name), server).run({ ...task, onStatus: withoutRepeats(onStatus) });
    },

    async cancelAgent({ servers, name, taskId }) {
      try {
        await linkTo(foldName(name), servers.get(foldName(name))).cancel(taskId);
        return { status: 'cancelled' };
      } catch (error) {
        return { status: 'failed', reason: `Could not cancel the task of ${name}: ${messageOf(error)}` };
      }
    },

    close() {
      closing.abort(new ShuttingDown());
      return direct.close();
    },
  };
}

function byName(a: { name: string }, b: { name: string }): number {
  return byCodeUnit(a.name, b.name);
}
