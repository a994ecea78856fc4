import type { Gitlab } from '@gitbeaker/rest';
import { once } from '../../base/once.ts';
import { readAnswer } from '../payload.ts';
import type { User } from '../types.ts';
import { nullIfGone } from './client.ts';
import { author } from './shapes.ts';

/** GitLab shows an account only 300 profiles in this time, and waiting out that limit would hold up every run. */
const KEPT_MS = 10 * 60_000;

/** Null for an account that is gone. It may be out of date, so it says who someone is and never what they may do. */
export type Profile = (userId: number) => Promise<User | null>;

export function createProfiles(api: Gitlab): Profile {
  const kept = new Map<number, () => Promise<User | null>>();
  let keptSince = 0;
  return (userId) => {
    if (Date.now() - keptSince > KEPT_MS) {
      kept.clear();
      keptSince = Date.now();
    }
    const lookUp = kept.get(userId) ?? once(() => readAnswer(author, api.Users.show(userId).catch(nullIfGone)));
    kept.set(userId, lookUp);
    return lookUp();
  };
}
