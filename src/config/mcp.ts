import { z } from 'zod';
import { UserError } from '../base/errors.ts';
import { byName, flag, foldName, list, number, text, webAddress } from './fields.ts';
import { shellCodeIn } from './interpreters.ts';
import { matchesAny, matchesRepository } from './patterns.ts';
import { repositoryGlobs } from './repository-globs.ts';
import { type Variables, variable } from './variables.ts';

/** `TOKEN`, `$TOKEN` or `${TOKEN}`, after a scheme such as `Bearer` or alone. */
const REFERENCE = /^([A-Za-z]+ )? *(?:\$?([A-Z_][A-Z\d_]*)|\$\{(\w+)\})$/;

/** Within a `url` or an argument. `$$` before a name is a plain `$`. */
const PLACEHOLDER = /\$(\$?)([A-Z_][A-Z\d_]*\b|\{[A-Za-z_][^}]*\})/g;

/** What every program gets, besides its `env`. */
const INHERITED = ['PATH', 'HOME', 'USER', 'LOGNAME', 'SHELL', 'LANG', 'TMPDIR'];

/** YAML reads `8080` and `true` as something other than text. */
const word = z.preprocess(
  (value) => (typeof value === 'object' ? value : value?.toString()),
  z.string({ error: 'use text, in quotes if it is ~ or has a colon and a space' }),
);

/** Checked as a whole, because the report of one bad value would quote it, and it is probably a secret. */
const values = z.record(z.string(), z.union([word, z.object({ value: word })])).superRefine((entries, context) => {
  for (const [name, entry] of Object.entries(entries)) {
    if (typeof entry !== 'string' || REFERENCE.test(entry.trim())) continue;
    const message = 'name the variable that holds it, such as DOCS_TOKEN, or write { value: … } if it is no secret';
    context.addIssue({ code: 'custom', path: [name], message });
  }
});

type Values = z.output<typeof values>;

const fields = z.object({
  // As typed: to an MCP server, a trailing slash can matter.
  url: webAddress.in.optional(),
  headers: values.optional(),
  command: text
    .min(1, 'name a program')
    .regex(/^(\S*$|[/~])/, 'name the program alone, and list its arguments under args')
    .optional(),
  args: z.array(word, { error: 'use a list, with one item for each argument' }).optional(),
  env: values.optional(),
  cwd: text.regex(/^(\/|~(\/|$))/, 'use an absolute path').optional(),
  device: text.min(1, 'name a device').transform(foldName).optional(),
  server: text.min(1, "name one of the device's servers").transform(foldName).optional(),
  enabled: flag.default(true),
  // YAML takes an unquoted `!name` for a tag on an empty text, which would leave the server with no tools.
  tools: z
    .unknown()
    .refine((written) => written !== '', 'list the tools, with quotes around each that starts with !')
    .pipe(list)
    .optional(),
  repositories: repositoryGlobs.optional(),
  timeout_seconds: number(z.number({ error: 'use a number above 0, up to 86400' }).positive().max(86_400)).default(120),
});

const WAYS = { url: ['headers'], command: ['args', 'env', 'cwd'], device: ['server'] } as const;

const serverSchema = fields.superRefine((server, context) => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: 'custom', path: [key], message });
  const ways = Object.keys(WAYS).filter((way) => way in server);
  if (ways.length !== 1) return refuse('url, command or device', 'give exactly one of the three');
  const named = placeholdersIn(server.url ? [server.url] : fillableArgs(server));
  for (const [way, keys] of Object.entries(WAYS)) {
    const stray = keys.find((key) => key in server && !(way in server) && !(key === 'env' && named.length > 0));
    if (stray) refuse(way, `${stray} goes only with ${way}`);
  }
  // Only through `env`, which the dashboard cannot set, or its users could have any secret sent to a url of theirs.
  const known = [...Object.keys(server.env ?? {}), ...(server.command ? INHERITED : [])];
  for (const name of named.filter((name) => !known.includes(name))) {
    const where = server.url ? 'its url uses' : 'its args use';
    const fix = /^\w+$/.test(name) ? `add "${name}: ${name}" under env in the file` : 'write the name of one under env';
    refuse('env', `${where} the variable ${name}, so ${fix}, or write $$ for a plain $`);
  }
});

/** A shell looks variables up by itself, which keeps their values out of its code and out of the process list. */
function fillableArgs({ command = '', args = [] }: { command?: string; args?: string[] }): string[] {
  const code = shellCodeIn([command, ...args]);
  return args.filter((arg) => !code.includes(arg));
}

function bare(name: string): string {
  return name.replace(/^\{|\}$/g, '');
}

function placeholdersIn(texts: string[]): string[] {
  return texts.flatMap((text) =>
    [...text.matchAll(PLACEHOLDER)].flatMap(([, escaped, name = '']) => (escaped ? [] : bare(name))),
  );
}

function fill(text: string, lookUp: (name: string) => string | undefined): string {
  return text.replace(PLACEHOLDER, (_, escaped, name) => (escaped ? `$${name}` : (lookUp(bare(name)) ?? '')));
}

export const mcpServersSchema = byName(serverSchema);

/** Has exactly one of `url`, `command` and `device`. */
export type McpServer = z.output<typeof serverSchema>;
export type McpServers = ReadonlyMap<string, McpServer>;

function referenceIn(entry: string): { scheme: string; name: string } {
  const [, scheme = '', plain, braced] = REFERENCE.exec(entry.trim()) ?? [];
  return { scheme, name: plain ?? braced ?? '' };
}

/** A server's `headers` or `env`, with each variable looked up. */
function resolveValues(entries: Values | undefined, variables: Variables): Record<string, string> {
  const resolve = (key: string, entry: Values[string]): string => {
    if (typeof entry !== 'string') return entry.value;
    const { scheme, name } = referenceIn(entry);
    const value = variable(variables, name, text);
    if (value !== undefined) return value.startsWith(scheme) ? value : scheme + value;
    // A key in capitals that was pasted into the settings reads as a variable's name.
    const which = /[A-Z\d]{16}/.test(name) ? `named for ${key}` : `${name}, named for ${key},`;
    throw new UserError(`the variable ${which} is not set`);
  };
  return Object.fromEntries(Object.entries(entries ?? {}).map(([key, entry]) => [key, resolve(key, entry)]));
}

/** A `url` server's address and headers, with each variable looked up. */
export function endpointOf(server: McpServer, variables: Variables): { url: string; headers: Record<string, string> } {
  const env = resolveValues(server.env, variables);
  const [path = '', query = ''] = (server.url ?? '').split(/(?=\?)(.*)/s);
  return {
    url: fill(path, (name) => env[name]) + fill(query, (name) => encodeURIComponent(env[name] ?? '')),
    headers: resolveValues(server.headers, variables),
  };
}

/** A `command` server's arguments and whole environment, with each variable looked up. */
export function launchOf(server: McpServer, variables: Variables): { args: string[]; env: Variables } {
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, variables[name]]));
  const env = { ...inherited, ...resolveValues(server.env, variables) };
  const fillable = fillableArgs(server);
  const args = (server.args ?? []).map((arg) => (fillable.includes(arg) ? fill(arg, (name) => env[name]) : arg));
  return { args, env };
}

/** For the redactor. */
export function mcpSecrets(servers: McpServers, variables: Variables): string[] {
  return [...servers.values()]
    .flatMap(({ headers, env }) => [...Object.values(headers ?? {}), ...Object.values(env ?? {})])
    .flatMap((entry) => (typeof entry === 'string' && variable(variables, referenceIn(entry).name, text)) || [])
    .map((value) => value.replace(/^(Bearer|Basic|Token) +/i, ''))
    .flatMap((value) => [...new Set([value, encodeURIComponent(value)])]);
}

export function allowsTool({ tools }: McpServer, name: string): boolean {
  if (!tools) return true;
  const excluded = tools.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1));
  const included = tools.filter((glob) => !glob.startsWith('!'));
  const onlyExcludes = included.length === 0 && excluded.length > 0;
  return (onlyExcludes || matchesAny(name, included)) && !matchesAny(name, excluded);
}

/** Strangers write into a public repository, so no wildcard lets one in. */
export function allowsRepository(
  { repositories = ['**'] }: McpServer,
  { path, isPublic }: { path: string; isPublic: boolean },
): boolean {
  const named = repositories.some((pattern) => foldName(pattern) === foldName(path));
  return matchesRepository(path, repositories) && (named || !isPublic);
}
