import { z } from 'zod';
import { foldKey, isMapping } from '../base/yaml.ts';
import { flag } from './fields.ts';

export interface Dropped {
  path: string[];
  /** The cause, and the fix. */
  reason: string;
}

/**
 * Keeps the parts of `value` that `schema` accepts, under the schema's own spelling of each key, so that one bad field
 * costs that field alone. Null counts as unset.
 */
export function prune(schema: z.ZodType, value: unknown): { kept: unknown; dropped: Dropped[] } {
  const dropped: Dropped[] = [];

  function walk(outer: z.ZodType, value: unknown, path: string[]): unknown {
    const drop = (reason: string): undefined => void dropped.push({ path, reason });
    if (value === null || value === undefined) return undefined;

    const schema = unwrap(outer, value);
    if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) {
      const fields = isSwitch(schema, value) ? { enabled: value } : value;
      // What stands in place of a whole file may be a secret that belongs in the `.env`.
      if (!isMapping(fields) && path.length === 0) return drop('write it as "key: value" lines');
      if (!isMapping(fields)) return drop(`${show(value)} is not valid: use indented "key: value" lines`);
      const kept = walkFields(schema, fields, path);
      const missing = outer.safeParse(kept).error?.issues[0];
      return missing ? drop(`needs a valid ${missing.path.join('.')}: ${missing.message}`) : kept;
    }
    const issue = schema.safeParse(value).error?.issues[0];
    return issue ? drop(`${show(value)} is not valid: ${issue.message}`) : value;
  }

  function walkFields(schema: z.ZodObject | z.ZodRecord, fields: Record<string, unknown>, path: string[]): unknown {
    const kept = new Map<string, unknown>();
    const known = schema instanceof z.ZodObject ? Object.keys(schema.shape) : undefined;
    for (const [key, value] of known ? respell(fields, known, path) : Object.entries(fields)) {
      if (known && !known.includes(key)) {
        dropped.push({ path: [...path, key], reason: `unknown key: the keys here are ${known.join(', ')}` });
        continue;
      }
      const field = walk(schema instanceof z.ZodObject ? schema.shape[key] : schema.valueType, value, [...path, key]);
      if (field !== undefined) kept.set(key, field);
    }
    return Object.fromEntries(kept);
  }

  /** The docs name a nested key as `review.auto`, so people write it that way too. */
  function respell(fields: Record<string, unknown>, known: string[], path: string[]): Map<string, unknown> {
    const found = new Map<string, unknown>();
    for (const [written, value] of Object.entries(fields)) {
      const [head = '', rest] = written.split(/\.(.+)/);
      const match = known.find((name) => foldKey(name) === foldKey(head));
      const [key, added] = [match ?? written, match && rest ? { [rest]: value } : value];
      const earlier = found.get(key) ?? null;
      if (earlier === null) found.set(key, added);
      else if (isMapping(earlier) && isMapping(added) && !Object.keys(added).some((name) => name in earlier))
        found.set(key, { ...earlier, ...added });
      else if (added !== null) dropped.push({ path: [...path, key], reason: 'this is set twice: write it once' });
    }
    return found;
  }

  return { kept: walk(schema, value, []) ?? {}, dropped };
}

/** As in `pipeline_watch: false`. */
function isSwitch(schema: z.ZodType, value: unknown): boolean {
  return schema instanceof z.ZodObject && 'enabled' in schema.shape && flag.safeParse(value).success;
}

/** The schema that describes the shape of `value`, without defaults and conversions around it. */
function unwrap(schema: z.core.$ZodType, value: unknown): z.ZodType {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return unwrap(schema.unwrap(), value);
  }
  if (schema instanceof z.ZodPipe && !(schema.in instanceof z.ZodTransform)) return unwrap(schema.in, value);
  if (schema instanceof z.ZodUnion) {
    return unwrap(
      schema.options.find((option) => option instanceof z.ZodObject === isMapping(value)) ?? z.never(),
      value,
    );
  }
  return schema as z.ZodType;
}

function show(value: unknown): string {
  if (typeof value === 'object') return Array.isArray(value) ? 'this list' : 'this mapping';
  const text = JSON.stringify(value).replace(/\/\/[^/]*@/, '//…@');
  return text.length > 60 ? `${text.slice(0, 59)}…` : text;
}
