import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { localGit } from '../git.ts';
import { gitView } from './git-view.ts';
import { guard } from './guarded.ts';
import { USER_ID } from './launch.ts';
import { isUnder, type Mount, mountArguments, readOnly, realPathOf } from './mounts.ts';
import { takeBaseline } from './planted.ts';
import { etcPaths, isSystem, PRIVATE_SYSTEM, searchPath, systemMounts, toolchains, visiblePath } from './system.ts';
import type { SandboxOptions } from './types.ts';

const HOME = '/sandbox/home';
const CA_BUNDLE = '/sandbox/authorities.pem';
const CA_VARIABLES =
  'NODE_EXTRA_CA_CERTS SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO';

const WRITABLE = { home: HOME, tmp: '/tmp', shm: '/dev/shm' };
const FILES = {
  '/etc/passwd': `sandbox:x:${USER_ID}:${USER_ID}::${HOME}:/bin/bash\n`,
  '/etc/group': `sandbox:x:${USER_ID}:\n`,
  '/etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost\n',
};

/** What the commands of one run see. */
export interface Layout {
  /** bubblewrap's arguments for the files. */
  mounts: string[];
  variables: Record<string, string>;
  /** Undoes what commands have planted for git, and lists it. No command may be running. */
  sweep(): Promise<string[]>;
}

/** `root` and `scratch` are real paths. */
export async function layOut(root: string, scratch: string, options: SandboxOptions): Promise<Layout> {
  const { settings, env } = options;
  const hidden = options.hidden.flatMap((path) => realPathOf(path) ?? []);
  const baseline = await takeBaseline(root, [...hidden, dirname(scratch)]);
  const git = await gitView({ root, git: localGit(env), env, markers: baseline.markers, scratch });
  // `npx` and an active virtual environment lead the host's own PATH into the tree.
  const programs = searchPath(env).flatMap((folder) => [join(folder, 'git'), join(folder, 'bwrap')]);
  const isConcealed = (path: string): boolean =>
    hidden.some((folder) => !isUnder(folder, root) && isUnder(folder, path));
  const guarded = guard(root, [...git.obeyed, ...programs], isConcealed);

  const tools = toolchains(env);
  const isShareable = (path: string): boolean => {
    const real = realPathOf(path);
    return real !== undefined && !isUnder(root, real) && !hidden.some((folder) => isUnder(folder, real));
  };
  const listed = settings.read_only_paths.map((path) => resolve(path));
  const shared = outermost([...etcPaths(), ...[...tools.paths, ...listed].filter(isShareable), process.execPath]);
  const unlisted = PRIVATE_SYSTEM.filter((folder) => !listed.some((path) => isUnder(path, folder)));

  const authorities = settings.allowed_hosts.length > 0 ? await authoritiesIn(env.NODE_EXTRA_CA_CERTS) : undefined;
  const mounts: Mount[] = [
    ...systemMounts(),
    ...shared.filter((path) => !isSystem(path) && realPathOf(path)).map(readOnly),
    ...listed.filter((path) => isShareable(path) && unlisted.some((folder) => isUnder(folder, path))).map(readOnly),
    ...(await scratchMounts(scratch, authorities ? { ...FILES, [CA_BUNDLE]: authorities } : FILES)),
    { kind: 'write', path: root },
    ...guarded.mounts,
    ...git.mounts,
  ];
  return {
    // Beside this run's scratch space lie those of the others.
    mounts: mountArguments(mounts, [...hidden, ...unlisted, dirname(scratch)]),
    variables: {
      PATH: visiblePath(env, ['/usr', root, ...shared]),
      HOME,
      USER: 'sandbox',
      LANG: 'C.UTF-8',
      TERM: 'dumb',
      // Test runners neither watch for changes nor ask questions.
      CI: 'true',
      // A pooled tree's .git lies beside it, on another mount.
      GIT_DISCOVERY_ACROSS_FILESYSTEM: '1',
      ...tools.variables,
      ...Object.fromEntries(authorities ? CA_VARIABLES.split(' ').map((name) => [name, CA_BUNDLE]) : []),
    },
    sweep: () => baseline.restore(guarded),
  };
}

function outermost(paths: string[]): string[] {
  return [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isUnder(other, path)));
}

async function scratchMounts(scratch: string, files: Record<string, string>): Promise<Mount[]> {
  return Promise.all([
    ...Object.entries(WRITABLE).map(async ([name, path]): Promise<Mount> => {
      await mkdir(join(scratch, name));
      return { kind: 'write', path, source: join(scratch, name) };
    }),
    ...Object.entries(files).map(async ([path, text], index): Promise<Mount> => {
      await writeFile(join(scratch, `file-${index}`), text);
      return { kind: 'read', path, source: join(scratch, `file-${index}`) };
    }),
  ]);
}

/** The usual authorities and the operator's own. Only certificates are copied: a PEM file can hold a key too. */
async function authoritiesIn(caFile: string | undefined): Promise<string | undefined> {
  if (!caFile) return undefined;
  const [{ rootCertificates }, text] = await Promise.all([import('node:tls'), readFile(caFile, 'utf8')]);
  const own = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return [...rootCertificates, ...own, ''].join('\n');
}
