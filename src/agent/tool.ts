import { z } from 'zod';
import { messageOf } from '../base/errors.ts';
import { clip } from '../base/text.ts';
import type { Image, ModelChoice, ToolCall, ToolResult, ToolSpec } from '../models/types.ts';

export interface ToolContext {
  signal: AbortSignal;
  /** Moves the calling agent to another model or level, for the rest of its task. */
  adopt?(choice: Partial<ModelChoice>): void;
}

export type ToolOutput = string | { text: string; images: Image[] };

/** A tool throws to fail. The loop validates its input, and turns a throw into a result that the model can act on. */
export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** What the model is shown in place of `input`, for a tool whose JSON Schema someone else wrote. */
  parameters?: ToolSpec['parameters'];
  /** A call that was interrupted is made again, since it changes nothing or carries on where it was. */
  isRepeatable?: boolean;
  run(input: Input, context: ToolContext): Promise<ToolOutput>;
}

/** The loop cuts any result at this many characters. A tool that can page should stop short of it and say how. */
export const MAX_RESULT_CHARS = 60_000;

export interface CallResult extends ToolResult {
  /** The run was stopped while the call was under way. */
  isCancelled?: true;
}

/** Infers the type of `run`'s input from the schema. */
export function defineTool<Input>(tool: Tool<Input>): Tool {
  return tool;
}

export function toolSpec({ name, description, input, parameters: given }: Tool): ToolSpec {
  if (given) return { name, description, parameters: given };
  // Some models refuse keywords that only describe the schema itself. None needs the bounds of a safe integer, or to be
  // told in every request that there are no other arguments.
  const { $schema: _dialect, ...parameters } = z.toJSONSchema(input, {
    io: 'input',
    override: ({ jsonSchema }) => {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return { name, description, parameters };
}

/** Never throws: whatever goes wrong becomes a result that tells the model what to do differently. */
export async function callTool(tools: readonly Tool[], call: ToolCall, context: ToolContext): Promise<CallResult> {
  try {
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool) {
      throw new Error(
        `You have no tool called ${call.name}. Yours are: ${tools.map(({ name }) => name).join(', ') || 'none'}.`,
      );
    }
    const output = await tool.run(readInput(tool, call.arguments), context);
    const { text, ...rest } = typeof output === 'string' ? { text: output } : output;
    return { callId: call.id, ...rest, text: clip(text, MAX_RESULT_CHARS) || '(no output)', isError: false };
  } catch (error) {
    if (context.signal.aborted)
      return { callId: call.id, text: 'Cancelled before it finished.', isError: true, isCancelled: true };
    return { callId: call.id, text: clip(messageOf(error), MAX_RESULT_CHARS), isError: true };
  }
}

/** A call's arguments, for whoever watches the events. Undefined when they do not fit. */
export function inputOf<Input>({ name, arguments: written }: ToolCall, input: z.ZodType<Input>): Input | undefined {
  try {
    return readInput({ name, input }, written);
  } catch {
    return undefined;
  }
}

function readInput<Input>(tool: Pick<Tool<Input>, 'name' | 'input'>, written: string): Input {
  let value: unknown;
  try {
    // Some models send null for each optional argument that they leave out.
    value = JSON.parse(written.trim() || '{}', (key, inner) => (key && inner === null ? undefined : inner));
  } catch (error) {
    throw new Error(`Not run: the arguments are not valid JSON (${messageOf(error)}). Send the call again.`);
  }
  const { data, error } = tool.input.safeParse(value);
  if (error) throw new Error(`Not run: the arguments do not fit ${tool.name}.\n${z.prettifyError(error)}`);
  return data;
}
