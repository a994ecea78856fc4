import type { RunContext } from '../agent/agent.ts';
import { clip } from '../base/text.ts';
import { type ReviewOptions, review } from '../review/review.ts';
import type { Review } from '../review/types.ts';
import { loadProject, logProblems } from '../runs/project.ts';
import { READ_ONLY_TOOLS } from '../subagents/grants.ts';
import type { RunChoice } from '../subagents/main-model.ts';
import { fileTools } from '../tools/files.ts';
import { localGit } from '../workspace/git.ts';
import { readLocalChange } from '../workspace/local-change.ts';
import { secretFiles } from '../workspace/secret-files.ts';
import type { Environment } from './environment.ts';
import { assertRunnableHere } from './local.ts';

export const MAX_INTENT_CHARS = 4000;

export interface CheckoutReview extends ReviewOptions {
  dir: string;
  base?: string;
  choice: RunChoice;
}

/** The review's own configuration comes from the base, so that a change cannot switch off its own review. */
export async function reviewCheckout(
  environment: Environment,
  options: CheckoutReview,
  run: RunContext,
): Promise<Review & { against: string }> {
  const { settings, variables } = environment;
  const git = localGit(variables);
  const change = await readLocalChange({ git, env: variables, dir: options.dir, base: options.base });
  try {
    const project = await loadProject(change.trusted, { settings, choice: options.choice, tools: READ_ONLY_TOOLS });
    logProblems(project, run.log);
    assertRunnableHere(project, environment);
    const secrets = secretFiles({ git, env: variables, dir: change.root }, environment.envFile);
    const reviewer = { project, limits: settings.limits, tools: fileTools(change.root, git, undefined, secrets).read };
    const intent = clip(change.messages, MAX_INTENT_CHARS);
    return { ...(await review({ ...change, intent }, reviewer, options, run)), against: change.against };
  } finally {
    await change.close();
  }
}
