import { expect, test } from 'vitest';
import { z } from 'zod';
import { CLAUDE, GEMINI, scripted } from './harness.ts';

const parameters = z.toJSONSchema(
  z.object({
    number: z.int().positive().max(9).describe('Of the issue.'),
    const: z.array(z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') })])).min(1),
  }),
);

async function schemaSeenBy(model: string) {
  let seen: unknown;
  const { ask } = await scripted(({ tools }) => {
    seen = tools[0].parameters;
    return 'Yes.';
  });
  await ask(model, { tools: [{ name: 'show', description: 'Shows.', parameters }] });
  return seen;
}

test('Gemini gets only the keywords that it knows, at every depth', async () => {
  const choice = { type: 'object', properties: { kind: { type: 'string', enum: ['a'] } }, required: ['kind'] };
  expect(await schemaSeenBy(GEMINI)).toEqual({
    type: 'object',
    properties: {
      number: { type: 'integer', maximum: 9, description: 'Of the issue.' },
      const: { type: 'array', minItems: 1, items: { anyOf: [choice] } },
    },
    required: ['number', 'const'],
  });
});

test('Claude gets the whole schema', async () => {
  expect(await schemaSeenBy(CLAUDE)).toEqual(parameters);
});
