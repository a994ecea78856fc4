import { authorization, type Remote } from './remote.ts';

const TIMEOUT_MS = 5000;
const FLUSH = '0000';
const DELIMITER = '0001';

/** The commit of each ref that the remote has. */
export type Tips = Map<string, string>;

/**
 * Asks where refs point, with `ls-refs` of git's protocol version 2. That is one request on a connection that stays
 * open, where `git fetch` takes a new connection, two processes and two requests to find that nothing has changed.
 * Undefined when the answer is anything else: git then asks for itself, and explains what is wrong.
 */
export async function remoteTips(remote: Remote, refs: string[], signal: AbortSignal): Promise<Tips | undefined> {
  const prefixes = refs.map((ref) => packet(`ref-prefix ${ref}`));
  const impatience = new AbortController();
  const timer = setTimeout(() => impatience.abort(), TIMEOUT_MS);
  try {
    const response = await fetch(`${remote.url}/git-upload-pack`, {
      method: 'POST',
      headers: {
        authorization: authorization(remote),
        'content-type': 'application/x-git-upload-pack-request',
        'git-protocol': 'version=2',
      },
      body: [packet('command=ls-refs'), DELIMITER, ...prefixes, FLUSH].join(''),
      redirect: 'error',
      signal: AbortSignal.any([signal, impatience.signal]),
    });
    const lines = (await response.text()).split('\n');
    if (response.status !== 200 || lines.pop() !== FLUSH) return undefined;
    const tips: Tips = new Map();
    for (const line of lines) {
      const [, commit, ref] = /^[0-9a-f]{4}([0-9a-f]{40}) ([^ ]+)$/.exec(line) ?? [];
      if (!commit || !ref) return undefined;
      if (refs.includes(ref)) tips.set(ref, commit);
    }
    return tips;
  } catch {
    signal.throwIfAborted();
    return undefined;
  } finally {
    clearTimeout(timer);
  }
}

/** A line after its length in bytes, which counts the four digits and the line break. */
function packet(line: string): string {
  return `${(Buffer.byteLength(line) + 5).toString(16).padStart(4, '0')}${line}\n`;
}
