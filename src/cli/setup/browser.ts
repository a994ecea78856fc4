import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, UserError } from '../../base/errors.ts';
import { isSameSecret } from '../../forge/payload.ts';
import type { Dialogue } from './dialogue.ts';

/** GitHub's own limit for the whole flow. */
const PATIENCE_MS = 3_600_000;
const PASTE = 'If the browser ends on a page that does not load, paste its address here:';

interface Visit<Result> {
  dialogue: Dialogue;
  form(back: { redirectUrl: string; state: string }): { action: string; manifest: string };
  /** After a failure, the same code can be tried again. */
  redeem(code: string): Promise<Result>;
}

/**
 * Sends a browser to GitHub with a form, and waits for the code that it comes back with. A browser on another machine
 * gets the form as a `data:` address, and its way back is the terminal.
 */
export async function visitGitHub<Result>({ dialogue, form, redeem }: Visit<Result>): Promise<Result> {
  const state = randomBytes(16).toString('hex');
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const page = formPage(form({ redirectUrl: `${origin}/created`, state }));
  const isOurs = (url: URL): boolean => isSameSecret(url.searchParams.get('state') ?? undefined, state);

  dialogue.tell(`To create the App, open this in a browser on this machine:\n\n${origin}/?state=${state}\n`);
  dialogue.tell(`For a browser on another machine, paste this into its address bar:\n\n${dataAddress(page)}\n`);

  let timer: NodeJS.Timeout | undefined;
  let redeeming: Promise<Result> | undefined;
  const finished = new Promise<Result>((resolve, reject) => {
    timer = setTimeout(reject, PATIENCE_MS, new UserError('GitHub sent nobody back within an hour. Run this again.'));

    /** Says what is wrong, if anything. A page that is loaded twice shares one exchange. */
    async function arrive(url: URL | null): Promise<string | undefined> {
      const code = url?.searchParams.get('code');
      if (!url || !code) return `That is not the address: it starts with ${origin}/created?code=`;
      if (!isOurs(url))
        return 'That address is from another attempt. To finish that one, run "daiv setup github --code CODE".';
      try {
        redeeming ??= redeem(code);
        await redeeming;
        return undefined;
      } catch (error) {
        redeeming = undefined;
        return `${messageOf(error)}\nTo try again, reload the page or paste its address.`;
      }
    }
    const finish = (): void => void redeeming?.then(resolve, reject);

    server.on('request', async (request, response) => {
      const url = URL.parse(request.url ?? '', origin);
      const answer = (status: number, type: string, body: string): void =>
        void response
          .writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store' })
          .end(body);
      if (!url || !isOurs(url)) return answer(403, 'text/plain', 'Use the address that set-up printed last.');
      if (url.pathname !== '/created') return answer(200, 'text/html', page);
      const gone = once(response, 'close');
      const problem = await arrive(url);
      if (problem) dialogue.tell(`\n${problem}`);
      answer(
        problem ? 502 : 200,
        'text/plain',
        problem ?? 'The App is created. Go back to the terminal to install it.',
      );
      if (!problem) await gone.then(() => dialogue.tell('')).then(finish);
    });

    async function readPasted(): Promise<void> {
      const line = await dialogue.ask(PASTE);
      if (line === undefined) return;
      // Browsers hide the scheme, and people copy what they see.
      const problem = line && (await arrive(URL.parse(line.includes('://') ? line : `http://${line}`)));
      if (problem === undefined) return finish();
      if (problem) dialogue.tell(problem);
      return readPasted();
    }
    readPasted().catch(reject);
  });
  return finished.finally(() => {
    clearTimeout(timer);
    server.close();
  });
}

function formPage({ action, manifest }: { action: string; manifest: string }): string {
  const attribute = (text: string): string => `'${text.replace(/[&'<>]/g, (char) => `&#${char.charCodeAt(0)};`)}'`;
  const field = `<input type=hidden name=manifest value=${attribute(manifest)}>`;
  return `<!doctype html><title>daiv setup</title><form method=post action=${attribute(action)}>${field}<button>Continue to GitHub</button></form>`;
}

function dataAddress(page: string): string {
  return `data:text/html;charset=utf-8;base64,${Buffer.from(page).toString('base64')}`;
}
