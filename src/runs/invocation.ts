import type { Nodes } from 'mdast';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';
import { type Invocation, readCommand, readPrompt } from './commands.ts';

const STOP = /^(?:please,? )?stop(?:,? please)?[.!]*$/i;

/** Whether a comment is worth storing. The bot's own name is not known until it has been looked up. */
export function mayInvoke(body: string): boolean {
  return body.includes('@') || readCommand(body) !== undefined;
}

/** A quick look that never says no where `readInvocation` would say yes. */
export function mayInvokeBot(body: string, names: string[]): boolean {
  return readCommand(body) !== undefined || names.some((name) => body.toLowerCase().includes(`@${name.toLowerCase()}`));
}

/** What a comment asks of the bot that answers to `names` and has the commands `known`, if anything. */
export function readInvocation(body: string, names: string[], known: string[]): Invocation | undefined {
  const prose = spokenText(body);
  const bare = prose.trimStart().startsWith('/') ? readCommand(body) : undefined;
  if (bare && known.includes(bare.name)) return { kind: 'command', ...bare };

  const name = `@(?:${names.map((name) => name.replace(/[^\w-]/g, '\\$&')).join('|')})(?:\\[bot\\])?`;
  const mention = new RegExp(`(?<![\\w/@])${name}(?![\\w@]|(?:[./]|-+)\\w)`, 'i').exec(prose);
  if (!mention) return undefined;
  const invocation = readPrompt(prose.slice(mention.index + mention[0].length).replace(/^[,:]/, ''), known);
  if (invocation.kind === 'request') {
    // As in "do not say @daiv proceed yet".
    const isMidSentence = /[\p{L}\p{N}"'“‘]$/u.test(prose.slice(0, mention.index).replace(/[ \t]{0,20}$/, ''));
    // As a request it would wait for the very run that it is meant to stop.
    const isStop = !isMidSentence && STOP.test(invocation.text.trim());
    return isStop ? { kind: 'command', name: 'stop', args: '' } : { ...invocation, isMidSentence };
  }
  // The arguments as they were typed, with their code and addresses.
  const typed = new RegExp(`^[^>\\n]*?${name}[,:]?\\s*(?=/${invocation.name})`, 'im').exec(body);
  return { ...invocation, ...(typed && readCommand(body.slice(typed.index + typed[0].length))) };
}

const QUOTING_TAG = /<(\/?)(?:code|pre|kbd|samp|tt|blockquote)\b/gi;

/** The comment's own words. Quotes, code and addresses are each replaced by a mark that joins up with nothing. */
function spokenText(body: string): string {
  const unfenced = body.replace(/^>>>[ \t]*\r?\n.*?^>>>[ \t]*$/gms, '> …\n'); // GitLab's quote of several lines
  let quoted = 0;

  function read(node: Nodes): string {
    if (node.type === 'text') return quoted > 0 ? '…' : node.value;
    if (node.type === 'html') {
      for (const [, closing] of node.value.matchAll(QUOTING_TAG)) quoted = Math.max(0, quoted + (closing ? -1 : 1));
      return ' ';
    }
    if (node.type === 'break') return '\n';
    if (node.type === 'blockquote' || !('children' in node)) return '…\n';
    const text = node.children.map(read).join('');
    if (node.type === 'link' && node.url.endsWith(text)) return '…';
    return ['paragraph', 'heading', 'tableCell'].includes(node.type) ? `${text}\n` : text;
  }
  return read(fromMarkdown(unfenced, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }));
}
