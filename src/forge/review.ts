import type { User } from './types.ts';

/** A line of the diff. On the side where it does not exist, the number is git's running counter. */
export interface DiffPoint {
  type: 'context' | 'added' | 'removed';
  oldLine: number;
  newLine: number;
}

export interface InlineComment {
  /** Carried in the comment's hidden marker. */
  key: string;
  path: string;
  oldPath: string;
  /** Both in one hunk and on one side, and the same for a single line. */
  first: DiffPoint;
  last: DiffPoint;
  side: 'old' | 'new';
  text: string;
  /** Replaces exactly the lines from `first` to `last`, on the new side. No final line end; empty text deletes them. */
  suggestion?: string;
}

/** A thread that the bot started with an inline comment. */
export interface ReviewThread {
  id: string;
  key: string;
  url: string;
  path: string;
  /** Where the platform now shows it; null once the line has gone. */
  line: number | null;
  /** Without its marker. */
  text: string;
  resolved: boolean;
  /** By a push, or by someone who may not dismiss it: a request's author can resolve threads without any access. */
  resolvedByStranger: boolean;
  /** Someone who may dismiss it gave its first comment a thumbs-down. */
  downvoted: boolean;
}

export type MayDismiss = (user: User) => Promise<boolean>;

/** The bot's own thumbs-down counts for nothing. Where the platform does not say who resolved a thread, that stands. */
export async function dismissals(
  { resolver, downvoters }: { resolver: User | null; downvoters: (User | null)[] },
  bot: User,
  mayDismiss: MayDismiss = async () => true,
): Promise<Pick<ReviewThread, 'resolvedByStranger' | 'downvoted'>> {
  const resolvedByStranger = resolver !== null && resolver.id !== bot.id && !(await mayDismiss(resolver));
  for (const user of downvoters) {
    if (user && user.id !== bot.id && (await mayDismiss(user))) return { resolvedByStranger, downvoted: true };
  }
  return { resolvedByStranger, downvoted: false };
}

export interface Summary {
  text: string;
  folds: { summary: string; text: string }[];
  /** Hidden in the comment, for the next review. At most `MAX_SUMMARY_DATA` characters of base64url. */
  data: string;
}

export const MAX_SUMMARY_DATA = 60_000;

/** What branch rules call the check run or commit status. */
export const STATUS_NAME = 'daiv/review';

export interface ReviewStatus {
  /** `findings` informs and does not block a merge. `failed` is for a review that did not cover the change. */
  state: 'running' | 'clean' | 'findings' | 'failed' | 'cancelled';
  description: string;
  url?: string;
}

/** A platform, bound to one pull or merge request. Markers count only in the bot's own comments. */
export interface ForgeReview {
  /** What earlier reviews left behind. */
  read(mayDismiss?: MayDismiss): Promise<{ summary?: { url: string; data: string }; threads: ReviewThread[] }>;
  /**
   * Posts the comments on the diff of `commit`, each at most once, and gives the address of each by its key. One that
   * the platform refuses to anchor is missing from the result and does not stop the others, where the platform allows.
   */
  postInline(commit: string, comments: InlineComment[]): Promise<Map<string, string>>;
  /** Posts the request's one summary, or edits it in place, and gives its address. */
  ensureSummary(summary: Summary): Promise<string>;
  /** A check run, or else a commit status. GitLab gets only a verdict, and none that would disturb its pipeline. */
  setStatus(commit: string, status: ReviewStatus): Promise<void>;
  resolve(thread: ReviewThread): Promise<void>;
  /** The web address of a line at a commit. */
  linkTo(commit: string, path: string, line: number): string;
}
