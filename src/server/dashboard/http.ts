import { gzip } from 'node:zlib';
import type { ErrorRequestHandler, Request, Response } from 'express';
import { z } from 'zod';
import { UserError } from '../../base/errors.ts';
import type { Redact } from '../../base/secrets.ts';
import { sentence } from '../../base/text.ts';
import type { Services } from '../../runs/services.ts';
import type { Site } from '../site.ts';
import type { Refused } from './views.ts';

export interface Context extends Services {
  site: Site;
  /** Aborts when the server is to close. */
  closing: AbortSignal;
  /** Answers with JSON whose every string has passed the redactor. */
  send<Body>(response: Response, body: Body): void;
}

export class Refusal extends UserError {
  status: number;
  fields: Refused['fields'];

  constructor(status: number, message: string, fields?: Refused['fields']) {
    super(message);
    this.status = status;
    this.fields = fields;
  }
}

/** A reason is worded to follow a field's name, and a page shows it alone. */
export function standalone(reason: string): string {
  return sentence(reason.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()));
}

export function invalid(fields: Record<string, string>): Refusal {
  const lines = Object.entries(fields).map(([field, reason]) => (field ? `${field}: ${reason}` : reason));
  return new Refusal(422, lines.join('\n'), fields);
}

/** For `catch`: lays a failure that the user can fix at the door of one field. */
export function blaming(field: string): (error: unknown) => never {
  return (error) => {
    throw error instanceof UserError ? invalid({ [field]: error.message }) : error;
  };
}

export function read<Value>(schema: z.ZodType<Value>, input: unknown): Value {
  const { data, error } = schema.safeParse(input);
  if (error) throw invalid(Object.fromEntries(error.issues.map(({ path, message }) => [path.join('.'), message])));
  return data;
}

export const position = z.coerce.number().int().nonnegative();

/** What is no id is not looked up: PostgreSQL refuses some text outright. */
export async function find<Found>(
  what: string,
  id: unknown,
  get: (id: string) => Promise<Found | undefined>,
): Promise<Found> {
  const found = typeof id === 'string' && /^[\w-]+$/.test(id) ? await get(id) : undefined;
  if (found === undefined) throw new Refusal(404, `There is no such ${what}.`);
  return found;
}

export function redacted(body: unknown, redact: Redact): string {
  return JSON.stringify(body, (_key, value) => (typeof value === 'string' ? redact(value) : value));
}

export function sendJson(response: Response, json: string): void {
  response.type('json');
  if (json.length < 2000 || !response.req.acceptsEncodings('gzip')) response.send(json);
  else
    gzip(json, (error, zipped) =>
      error ? response.send(json) : response.set('Content-Encoding', 'gzip').send(zipped),
    );
}

/** Behind a proxy only the browser knows the scheme, and it says so in `Origin`. */
export function originOf(request: Request): string {
  return request.get('origin') ?? `${request.get('x-forwarded-proto') ?? 'http'}://${request.get('host')}`;
}

export function publicUrl({ site }: Context, request: Request): string {
  return site.server.externalUrl ?? originOf(request);
}

export function refusals({ send }: Context): ErrorRequestHandler {
  return (error, _request, response, next) => {
    const refusal = error.status === 413 ? new Refusal(413, 'That is over the limit of 1 MB. Shorten it.') : error;
    if (!(refusal instanceof UserError)) return next(error);
    const { status, fields } = refusal instanceof Refusal ? refusal : { status: 422, fields: undefined };
    const faults = Object.entries(fields ?? {}).map(([field, reason]) => [field, standalone(reason)]);
    send<Refused>(response.status(status), { error: refusal.message, fields: Object.fromEntries(faults) });
  };
}
