import type { RunContext } from '../agent/agent.ts';
import { UserError } from '../base/errors.ts';
import { matchesRepository } from '../config/patterns.ts';
import { readPlatforms } from '../config/platforms.ts';
import type { ReviewOptions } from '../review/review.ts';
import type { Finding, Review } from '../review/types.ts';
import { repositoryKey } from '../runs/intake.ts';
import { loadProject, logProblems } from '../runs/project.ts';
import { fetchRequest } from '../runs/request.ts';
import { reviewPrivately, reviewPublicly } from '../runs/request-review.ts';
import { READ_ONLY_TOOLS } from '../subagents/grants.ts';
import type { RunChoice } from '../subagents/main-model.ts';
import { fileTools } from '../tools/files.ts';
import type { Environment } from './environment.ts';
import { assertRunnableHere } from './local.ts';
import { openForges, openGit } from './platforms.ts';

export interface UrlReview extends ReviewOptions {
  url: string;
  post?: boolean;
  choice: RunChoice;
}

/** `findings` are all that stand: when posting, those of earlier reviews too. */
export async function reviewUrl(
  environment: Environment,
  options: UrlReview,
  run: RunContext,
): Promise<{ review: Review; findings: Finding[]; note?: string }> {
  const { settings, variables, redact } = environment;
  const forges = await openForges(readPlatforms(variables, 'without webhooks'), environment, run.log);
  const found = await Promise.all(
    Object.values(forges).map(async (platform) => ({ platform, request: await platform.findRequest(options.url) })),
  );
  const { platform, request } = found.find(({ request }) => request) ?? {};
  if (!platform || !request) {
    throw new UserError(
      `${options.url} is not a pull or merge request on a configured platform. Set CODEBASE_GITHUB_TOKEN or CODEBASE_GITLAB_AUTH_TOKEN, ` +
        'and for a server of your own, CODEBASE_GITHUB_URL or CODEBASE_GITLAB_URL.',
    );
  }
  const { repository, subject } = request;
  if (!matchesRepository(repository.path, settings.repositories))
    throw new UserError(`${repository.path} is outside "repositories" in the settings file.`);

  const forge = platform.open(repository);
  const { git, mirrors } = openGit(environment, run.log);
  const mirror = mirrors.open(repositoryKey(repository), () => forge.remote());
  const fetching = { since: Date.now(), signal: run.signal };
  const commits = await fetchRequest(forge, mirror, subject, fetching);
  const [trusted] = await mirror.fetch([`refs/heads/${repository.defaultBranch}`], fetching);
  const project = await loadProject(mirror.files(trusted), {
    settings,
    choice: options.choice,
    tools: READ_ONLY_TOOLS,
  });
  logProblems(project, run.log);
  assertRunnableHere(project, environment);

  const tree = await mirror.checkout(commits.head);
  try {
    const reviewer = { project, limits: settings.limits, tools: fileTools(tree.root, git).read };
    const opened = { forge, mirror, subject, commits, reviewer, redact };
    if (!options.post)
      return await reviewPrivately(opened, options, run).then((review) => ({ review, findings: review.findings }));
    const { review, open, url, notes } = await reviewPublicly(opened, options, run);
    for (const note of notes) run.log.warn(note);
    return { review, findings: open, note: `Posted: ${url}` };
  } finally {
    await tree.release();
  }
}
