import { createPrivateKey } from 'node:crypto';
import { z } from 'zod';
import { text, webAddress } from './fields.ts';
import { type Variables, variable } from './variables.ts';

export interface GitHubSettings {
  /** The web address, without a trailing slash: `https://github.com`, or an Enterprise server's. */
  url: string;
  auth: { kind: 'app'; appId: string; privateKey: string } | { kind: 'token'; token: string };
  webhookSecret: string;
}

export interface GitLabSettings {
  /** The web address, with any sub-path and without a trailing slash. */
  url: string;
  token: string;
  /** A secret token, or a signing token (`whsec_…`). */
  webhookSecret: string;
}

export interface PlatformSettings {
  github?: GitHubSettings;
  gitlab?: GitLabSettings;
  /** For each platform that is half configured, what it still needs. */
  incomplete: string[];
}

const privateKey = z
  .string()
  .transform((pem) => pem.replaceAll('\\n', '\n'))
  .refine(isPrivateKey, 'use the whole text of the .pem file that GitHub gave you, in double quotes');

function isPrivateKey(pem: string): boolean {
  try {
    return createPrivateKey(pem).asymmetricKeyType === 'rsa';
  } catch {
    return false;
  }
}

/** People often give the API's address, from which the web address follows. */
export const siteAddress = webAddress.transform((url) =>
  url.replace(/\/api\/v[34]$/, '').replace(/^https:\/\/api\.(github\.com|[\w-]+\.ghe\.com)$/, 'https://$1'),
);

/** A command that only calls the platforms needs no webhook secret. An empty one verifies nothing. */
export function readPlatforms(variables: Variables, use: 'with webhooks' | 'without webhooks'): PlatformSettings {
  const secret = (name: string): string | undefined => (use === 'with webhooks' ? variable(variables, name, text) : '');
  const github = readGitHub(variables, secret('CODEBASE_GITHUB_WEBHOOK_SECRET'));
  const gitlab = readGitLab(variables, secret('CODEBASE_GITLAB_WEBHOOK_SECRET'));
  return {
    github: typeof github === 'object' ? github : undefined,
    gitlab: typeof gitlab === 'object' ? gitlab : undefined,
    incomplete: [github, gitlab].filter((platform) => typeof platform === 'string'),
  };
}

function readGitHub(variables: Variables, webhookSecret: string | undefined): GitHubSettings | string | undefined {
  const url = variable(variables, 'CODEBASE_GITHUB_URL', siteAddress) ?? 'https://github.com';
  const appId = variable(variables, 'CODEBASE_GITHUB_APP_ID', text);
  const key = variable(variables, 'CODEBASE_GITHUB_PRIVATE_KEY', privateKey);
  const token = variable(variables, 'CODEBASE_GITHUB_TOKEN', text);
  if (!appId && !key && !token && !webhookSecret) return undefined;

  if (webhookSecret === undefined) return 'GitHub is off: set CODEBASE_GITHUB_WEBHOOK_SECRET.';
  if (appId && key) return { url, webhookSecret, auth: { kind: 'app', appId, privateKey: key } };
  if (appId || key) return `GitHub is off: set CODEBASE_GITHUB_${key ? 'APP_ID' : 'PRIVATE_KEY'}.`;
  if (token) return { url, webhookSecret, auth: { kind: 'token', token } };
  return 'GitHub is off: set CODEBASE_GITHUB_APP_ID and CODEBASE_GITHUB_PRIVATE_KEY, or CODEBASE_GITHUB_TOKEN.';
}

function readGitLab(variables: Variables, webhookSecret: string | undefined): GitLabSettings | string | undefined {
  const url = variable(variables, 'CODEBASE_GITLAB_URL', siteAddress) ?? 'https://gitlab.com';
  const token = variable(variables, 'CODEBASE_GITLAB_AUTH_TOKEN', text);
  if (token && webhookSecret !== undefined) return { url, token, webhookSecret };
  if (token || webhookSecret) return `GitLab is off: set CODEBASE_GITLAB_${token ? 'WEBHOOK_SECRET' : 'AUTH_TOKEN'}.`;
  return undefined;
}
