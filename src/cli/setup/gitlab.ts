import type { Gitlab } from '@gitbeaker/rest';
import { type Diagnosis, failed, ok, warning } from '../../base/diagnosis.ts';
import { UserError } from '../../base/errors.ts';
import { once } from '../../base/once.ts';
import { text } from '../../config/fields.ts';
import { siteAddress } from '../../config/platforms.ts';
import { variable } from '../../config/variables.ts';
import { pathBelow } from '../../forge/address.ts';
import { connect } from '../../forge/gitlab/client.ts';
import { diagnoseToken } from '../../forge/gitlab/diagnose.ts';
import { ensureHooks, findTarget, type Hook, type Hooked, type Target } from '../../forge/gitlab/hooks.ts';
import { hasStatus } from '../../forge/http.ts';
import { WEBHOOK_PATH } from '../../server/webhooks.ts';
import { printResult } from '../terminal.ts';
import { botAddress, newSecret, printNextSteps, report, type Setup, type SetupOptions, save } from './common.ts';

const TOKEN = 'CODEBASE_GITLAB_AUTH_TOKEN';
const SECRET = 'CODEBASE_GITLAB_WEBHOOK_SECRET';
/** A Maintainer's or an Owner's token, which is used for the webhooks and never saved. */
const SETUP_TOKEN = 'DAIV_SETUP_GITLAB_TOKEN';

export interface GitLabOptions extends SetupOptions {
  paths?: string[];
  gitlabUrl?: string;
  confidential?: boolean;
}

export async function setUpGitLab(setup: Setup, options: GitLabOptions): Promise<number> {
  const { variables, envFile, dialogue, log } = setup;
  const site = options.gitlabUrl ?? variables.CODEBASE_GITLAB_URL;
  const url = variable({ CODEBASE_GITLAB_URL: site }, 'CODEBASE_GITLAB_URL', siteAddress) ?? 'https://gitlab.com';
  const named = options.paths?.length
    ? options.paths
    : [(await dialogue.ask('Which project or group, such as acme/shop?')) ?? ''];
  const paths = named.map((each) => pathOf(each, url));
  const address = await botAddress(setup, options);
  const known = { token: variable(variables, TOKEN, text), secret: variable(variables, SECRET, text) };
  const token = known.token ?? (await dialogue.ask(`The bot's access token on ${url}:`, { isSecret: true }));
  if (!token) throw new UserError(`The bot needs a token: see docs/gitlab.md. Set ${TOKEN} in ${envFile}.`);

  const { api } = connect({ url, token: checked(token) }, log);
  if (report(await diagnoseToken(api)) !== 0) return 1;

  // Before any webhook has the secret, which GitLab never gives back.
  const secret = known.secret ?? newSecret();
  save(setup, {
    DAIV_EXTERNAL_URL: address,
    ...(options.gitlabUrl && { CODEBASE_GITLAB_URL: url }),
    ...(!known.token && { [TOKEN]: token }),
    ...(!known.secret && { [SECRET]: secret }),
  });
  printResult(`Saved the settings to ${envFile}`);

  const hook = { url: `${address}${WEBHOOK_PATH}/gitlab`, secret, confidential: options.confidential };
  const maintainer = once(() => signInMaintainer(setup, url));
  let exitCode = 0;
  for (const path of paths) {
    const { username, isDeveloper, ...target } = await findTarget(api, path);
    const lent = variables[SETUP_TOKEN] ? await maintainer() : undefined;
    let hooked = await ensureHooks(lent ?? api, target, { ...hook, username });
    const other = !lent && hooked.some(({ outcome }) => outcome === 'forbidden') && (await maintainer());
    if (other) hooked = await ensureHooks(other, target, { ...hook, username });
    // A group's projects may each have given it the role.
    const verdict = target.kind === 'project' ? failed : warning;
    const role = isDeveloper ? [] : [verdict(`${username} is not a Developer in ${target.path}. Give it that role.`)];
    if (report([...describe(target, hooked, hook), ...role]) !== 0) exitCode = 1;
  }
  if (exitCode === 0) printNextSteps(setup);
  return exitCode;
}

/** Takes a path, or the address of any page of a project or a group. */
function pathOf(written: string, url: string): string {
  const below = pathBelow(url, written);
  if (below === undefined && written.includes('://'))
    throw new UserError(`${written} is not on ${url}. Give your GitLab's address with --gitlab-url.`);
  const path = (below?.replace(/^groups\//, '') ?? written.trim()).replace(/^\/|\/-\/.*|(\.git)?\/*$/g, '');
  if (!/^\w[\w.-]*(\/[\w.-]+)*$/.test(path))
    throw new UserError('Name a project or a group by the path in its address, as in "daiv setup gitlab acme/shop".');
  return path;
}

/** `fetch` would quote a value that cannot be a header. */
function checked(token: string): string {
  if (!/^[!-~]+$/.test(token)) throw new UserError('That token holds a space or an unusual character. Copy it again.');
  return token;
}

async function signInMaintainer({ variables, dialogue, log }: Setup, url: string): Promise<Gitlab | undefined> {
  const question =
    "The bot's account may not manage webhooks. A Maintainer's or Owner's token, used once and not saved:";
  const token = variable(variables, SETUP_TOKEN, text) ?? (await dialogue.ask(question, { isSecret: true }));
  if (!token) return undefined;
  const { api } = connect({ url, token: checked(token) }, log);
  await api.Users.showCurrentUser().catch((error: unknown) => {
    if (!hasStatus(error, 401, 403)) throw error;
    throw new UserError(
      `GitLab refused the Maintainer's token (${error.detail}). Use a current one with the api scope.`,
    );
  });
  return api;
}

function describe(target: Target, hooked: Hooked[], { url }: Pick<Hook, 'url'>): Diagnosis[] {
  const diagnoses = hooked.map((each) => {
    if (each.outcome === 'failed') return failed(`${each.path}: ${each.reason}`);
    if (each.outcome !== 'forbidden') return ok(`${each.path}: ${each.outcome} the webhook to ${url}`);
    return failed(
      `${each.path}: webhooks need the Maintainer role. Run this again with a Maintainer's token (api scope) in ${SETUP_TOKEN}.`,
    );
  });
  if (target.kind === 'project' || hooked[0]?.path === target.path) return diagnoses;
  const needs = target.hasHooks ? 'the Owner role' : 'a paid tier';
  const why = `One webhook for all of ${target.path} needs ${needs}`;
  return hooked.length === 0
    ? [failed(`${why}, and it has no project to give one to. Run this again once it has.`)]
    : [...diagnoses, warning(`${why}, so each project needs its own. Run this again when you add a project.`)];
}
