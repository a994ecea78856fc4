import type { Octokit } from '@octokit/rest';
import { z } from 'zod';
import { ForgeError, retrying } from '../http.ts';

const refusal = z.object({
  errors: z.tuple([z.object({ type: z.string().optional(), message: z.string() })], z.unknown()),
});

/** Runs an operation that is safe to repeat. GraphQL refuses with status 200, and does not name the `permission`. */
export function graphql(
  octokit: Octokit,
  { query, permission }: { query: string; permission: string },
  variables: Record<string, unknown>,
): Promise<unknown> {
  return retrying(() =>
    octokit.graphql(query, variables).catch((error: unknown) => {
      const { type, message } = refusal.safeParse(error).data?.errors[0] ?? {};
      if (!message) throw error;
      const cause = `GitHub's GraphQL API answered: ${message.replace(/\.?$/, '.')}`;
      // A failure of GitHub's own, such as a timeout, has no type.
      if (!type || type === 'INTERNAL' || type === 'SERVICE_UNAVAILABLE') {
        throw new ForgeError(`${cause} Try again when GitHub has recovered.`, { status: 500 });
      }
      throw new ForgeError(`${cause} Check that the bot has ${permission}.`, {
        status: type === 'NOT_FOUND' ? 404 : 403,
      });
    }),
  );
}
