import express, { type CookieOptions, type Request, type RequestHandler, type Response, type Router } from 'express';
import { z } from 'zod';
import { LIFETIME_MS } from '../../store/sign-ins.ts';
import { type Context, originOf, Refusal, read } from './http.ts';

const COOKIE = 'daiv_session';

const credential = z.union([z.object({ link: z.string() }), z.object({ key: z.string() })]);

/** Another origin cannot add a header without a preflight, and none is ever granted. */
export const sameOrigin: RequestHandler = (request, _response, next) => {
  const isOurs = request.get('x-requested-with') && (request.get('sec-fetch-site') ?? 'same-origin') === 'same-origin';
  if (request.method === 'GET' || isOurs) return next();
  next(new Refusal(403, "Only the dashboard's own pages may send this."));
};

export function sessionOf(request: Request): string {
  return new RegExp(`(?:^|; *)${COOKIE}=(\\w+)`).exec(request.get('cookie') ?? '')?.[1] ?? '';
}

export function requireSession({ store }: Context): RequestHandler {
  return async (request, response, next) => {
    response.locals.user = await store.signIns.whose(sessionOf(request));
    next(response.locals.user ? undefined : new Refusal(401, 'Your sign-in had ended. Sign in, then try again.'));
  };
}

/** The name of the key that `requireSession` found. */
export function userOf(response: Response): string {
  return response.locals.user;
}

export function sessions({ store: { keys, signIns }, send }: Context): Router {
  const cookie = (request: Request): CookieOptions => ({
    ...{ httpOnly: true, sameSite: 'strict', path: '/dashboard' },
    secure: originOf(request).startsWith('https'),
  });

  async function identify(given: z.output<typeof credential>): Promise<string> {
    const name = 'link' in given ? await signIns.redeem(given.link) : (await keys.verify(given.key, 'dashboard'))?.name;
    if (name) return name;
    throw new Refusal(
      401,
      'link' in given
        ? 'That link has been used, or has expired.'
        : 'That is not a dashboard key, or it has been revoked. A dashboard key starts with daiv_dashboard_.',
    );
  }

  return express
    .Router()
    .get('/session', async (request, response) => send(response, { user: await signIns.whose(sessionOf(request)) }))
    .post('/session', express.json({ limit: '1kb' }), async (request, response) => {
      const user = await identify(read(credential, request.body));
      response.cookie(COOKIE, await signIns.open(user), { ...cookie(request), maxAge: LIFETIME_MS.session });
      send(response, { user });
    })
    .delete('/session', async (request, response) => {
      await signIns.close(sessionOf(request));
      send(response.clearCookie(COOKIE, cookie(request)), {});
    });
}
