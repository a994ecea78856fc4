import { createHash } from 'node:crypto';

/** The id of the run that `cause` starts. Any server can work it out again, so nothing has to link the two. */
export function derivedId(cause: string): string {
  return createHash('sha256')
    .update(cause)
    .digest('hex')
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}
