import { z } from 'zod';
import { thinkingLevel } from './thinking.ts';

const WORDS: Record<string, boolean> = { true: true, yes: true, on: true, false: false, no: false, off: false };

/** `no` and `off` mean false, as they do wherever YAML 1.1 reads the file. */
export const flag = z.preprocess(
  (value) => WORDS[String(value).trim().toLowerCase()] ?? value,
  z.boolean({ error: 'use true or false' }),
);

export const text = z.string({ error: 'use text, in quotes if it looks like a number' }).trim();

export const modelName = z
  .string({ error: 'use a model such as anthropic:claude-sonnet-5-5' })
  .trim()
  .min(1, 'name a model');

export const webAddress = z
  .url({ protocol: /^https?$/, error: 'use an address that starts with https:// or http://' })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'leave the user name and password out of the address')
  .transform((url) => url.replace(/\/+$/, ''));

/** Numbers arrive as text from the environment, and from files that quote them. */
export function number(schema: z.ZodNumber): z.ZodType<number> {
  return z.preprocess((value) => (typeof value === 'string' && value.trim() ? Number(value) : value), schema);
}

export const count = number(z.int({ error: 'use a whole number above 0' }).positive());
export const amount = number(z.number({ error: 'use a number, 0 or more' }).nonnegative());

/** A list, or one line of items with commas between them. A comma inside braces belongs to a glob. */
export const list = z.preprocess(
  (value) => {
    const items = typeof value === 'string' ? value.split(/,(?![^{]*\})/).filter((item) => item.trim()) : value;
    return Array.isArray(items) ? items.map((item) => (typeof item === 'number' ? String(item) : item)) : items;
  },
  z.array(
    z
      .string({ error: 'use a list of text items' })
      .trim()
      .min(1, 'remove the empty item, or put quotes around one that starts with !'),
    {
      error: 'use a list',
    },
  ),
);

/** A mapping that may be left out, which gives each of its fields its default. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodPrefault<z.ZodObject<Shape>> {
  const schema = z.object(shape);
  return schema.prefault({} as z.input<typeof schema>);
}

/** Names match in any letter case, and however their accents were encoded. */
export function foldName(name: string): string {
  return name.normalize('NFC').trim().toLowerCase();
}

/** A mapping whose keys are names that users chose. Look them up with `foldName`. */
export function byName<Value>(value: z.ZodType<Value>): z.ZodType<ReadonlyMap<string, Value>> {
  return z
    .record(z.string(), value)
    .transform((values) => new Map(Object.entries(values).map(([name, entry]) => [foldName(name), entry])))
    .prefault({});
}

const entryFields = z.object({ model: modelName.optional(), thinking_level: thinkingLevel.optional() });

/** What is configured for one subagent or skill. */
export type ModelEntry = z.output<typeof entryFields>;

export const modelEntry = z
  .union([modelName, entryFields])
  .transform((entry): ModelEntry => (typeof entry === 'string' ? { model: entry } : entry));

export const modelEntries = byName(modelEntry);
