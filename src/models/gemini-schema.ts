import { isMapping } from '../base/yaml.ts';

type Schema = Record<string, unknown>;

/** Those of Gemini's keywords that hold no schema. */
const PLAIN = /^(?:type|title|description|default|enum|required|pattern|(?:min|max)(?:imum|Length|Items|Properties))$/;

/** Gemini refuses a request over any keyword that it does not know. The tool itself still checks what is left out. */
export function geminiSchema(schema: unknown): Schema {
  if (!isMapping(schema)) return {};
  const { properties, items, anyOf = schema.oneOf, const: only } = schema;
  return {
    ...Object.fromEntries(Object.entries(schema).filter(([keyword]) => PLAIN.test(keyword))),
    ...(typeof only === 'string' && { enum: [only] }),
    ...(items !== undefined && { items: geminiSchema(items) }),
    ...(Array.isArray(anyOf) && { anyOf: anyOf.map(geminiSchema) }),
    ...(isMapping(properties) && {
      properties: Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, geminiSchema(each)])),
    }),
  };
}
