import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { messageOf } from '../../base/errors.ts';
import { type ProcessTree, startTree } from '../../base/process-tree.ts';
import { abridge } from '../../base/text.ts';
import { within } from '../../base/waiting.ts';
import { launchOf, type McpServer } from '../../config/mcp.ts';
import type { Variables } from '../../config/variables.ts';

const EXIT_GRACE_MS = 500;
const MAX_STDERR_CHARS = 4000;

/** Unlike the SDK's own, this ends the program's descendants with it, and can say why the program went away. */
export class ProgramTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  failure?: string;
  readonly #tree: ProcessTree;

  constructor(command: string, server: McpServer, variables: Variables) {
    const { args, env } = launchOf(server, variables);
    const home = variables.HOME ?? '/';
    const expand = (path: string): string => path.replace(/^~(?=\/|$)/, () => home);
    this.#tree = startTree(expand(command), args.map(expand), {
      env,
      // Never the current directory: in a stranger's checkout, `npx` and `python -m` would run the stranger's code.
      cwd: expand(server.cwd ?? home),
    });
  }

  async start(): Promise<void> {
    const { stdout, stderr, exit } = this.#tree;
    const buffer = new ReadBuffer();
    stdout.on('data', (chunk: Buffer) => {
      try {
        buffer.append(chunk);
      } catch {
        this.failure ??= 'it sent a message of more than 10 MB';
        return void this.close();
      }
      this.#deliver(buffer);
    });
    let said = '';
    stderr.setEncoding('utf8').on('data', (text: string) => {
      said = (said + text).slice(-MAX_STDERR_CHARS);
    });
    const drained = Promise.all([stdout, stderr].map((stream) => new Promise((done) => stream.on('close', done))));
    void exit
      .then(async ({ code, signal }) => {
        await within(EXIT_GRACE_MS, drained);
        return `its program ended with ${signal ?? `exit code ${code}`}${lastWords(said)}`;
      }, messageOf)
      .then((failure) => {
        this.failure ??= failure;
        this.onclose?.();
      });
  }

  #deliver(buffer: ReadBuffer): void {
    for (;;) {
      try {
        const message = buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Some servers log JSON to standard output.
        this.onerror?.(error as Error);
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#tree.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#tree.stdin.end();
    await within(EXIT_GRACE_MS, this.#tree.exit).catch(() => {});
    await this.#tree.end();
  }
}

/** A crash ends in a stack trace, and the line that names the error comes before it. */
function lastWords(stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line.trim());
  const line = lines.findLast((each) => /^\w*error\b/i.test(each)) ?? lines.at(-1);
  return line ? `: ${abridge(line, MAX_STDERR_CHARS)}` : '';
}
