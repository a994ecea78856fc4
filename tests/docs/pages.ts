import { readdirSync, readFileSync } from 'node:fs';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { visit } from 'unist-util-visit';

export const PAGES = [
  'README.md',
  'AGENTS.md',
  ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

export function partsOf(page: string) {
  const parts = {
    blocks: [] as { lang?: string | null; value: string }[],
    links: [] as string[],
    inline: [] as string[],
  };
  visit(fromMarkdown(readFileSync(page, 'utf8')), (node) => {
    if (node.type === 'code') parts.blocks.push(node);
    if (node.type === 'link' || node.type === 'image') parts.links.push(node.url);
    if (node.type === 'inlineCode') parts.inline.push(node.value);
  });
  return parts;
}

/** The first example on the page that holds these words. */
export function example(page: string, words: string) {
  const block = partsOf(page).blocks.find(({ value }) => value.includes(words));
  if (!block) throw new Error(`${page} has no example with "${words}".`);
  return block.value;
}

export const linesOf = (script: string) => script.replaceAll('\\\n', ' ').split('\n');
