import { isAbsolute } from 'node:path';
import express, { type Router } from 'express';
import { quote } from 'shell-quote';
import { stringify } from 'yaml';
import { z } from 'zod';
import { text } from '../../config/fields.ts';
import { parseTemplate } from '../../external/template.ts';
import { type Context, publicUrl, Refusal, read, standalone } from './http.ts';
import type { Connection, Recipe } from './views.ts';

const slug = text.regex(/^[a-z0-9][a-z0-9_-]{0,56}$/, 'use lower-case letters, digits and hyphens');

const machine = z.object({
  name: slug,
  device: text.min(1, 'name the machine, such as laptop'),
  command: text.superRefine((line, context) => {
    const template = parseTemplate(line);
    if ('problem' in template) context.addIssue({ code: 'custom', message: `the command ${template.problem}` });
  }),
  workspace: text.refine(isAbsolute, 'use an absolute path, such as /srv/app'),
  title: text,
  description: text,
  statusFile: text,
});

export function tools(context: Context): Router {
  const { store, send } = context;
  return express
    .Router()
    .get('/devices', async (_request, response) => send(response, await store.devices.list()))
    .post('/servers/:name/test', async (request, response) =>
      send(response, await connect(request.params.name, context)),
    )
    .post('/recipe', (request, response) => {
      // The command is only handed back, for the operator to put on the machine. The server never keeps it.
      const { name, command, workspace, title, description, statusFile } = read(machine, request.body);
      const options = Object.entries({ command, workspace, title, description, 'status-file': statusFile });
      const args = ['mcp-agent', ...options.flatMap(([option, value]) => (value ? [`--${option}`, value] : []))];
      send<Recipe>(response, {
        url: publicUrl(context, request),
        file: stringify({ mcp_servers: { [name]: { command: 'daiv', args } } }, { lineWidth: 0 }),
        command: quote(['daiv', ...args, '--port', '9000']),
      });
    });
}

async function connect(name: string, { mcp, currentSettings, closing }: Context): Promise<Connection> {
  const configured = (await currentSettings()).mcp_servers.get(name);
  if (!configured) throw new Refusal(404, 'There is no such server.');
  // A server's answer is remembered for as long as its settings stay the same, and a test must not get an old one.
  const server = { ...configured, enabled: true, testedAt: Date.now() };
  const opened = await mcp.open({ servers: new Map([[name, server]]), repository: undefined, signal: closing });
  await opened.close();
  const [[absent], [agent]] = [opened.absent, opened.agents];
  if (absent) return { outcome: 'failed', reason: standalone(absent.reason) };
  if (agent) return { outcome: 'agent', title: agent.title, description: agent.description };
  return { outcome: 'tools', tools: opened.tools.map((tool) => tool.name) };
}
