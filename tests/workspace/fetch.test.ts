import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { describe, expect, it, vi } from 'vitest';
import { UserError } from '../../src/base/errors.ts';
import { BASIC, CREDENTIALS, listen, mirrored, privateCertificate, tunnel } from '../support/git.ts';
import { tempDir, writeFiles } from '../support/temp.ts';

const MAIN = 'refs/heads/main';
const { PATH } = process.env;
const fresh = () => ({ since: Date.now() + 1 });

describe('fetching', () => {
  it('gives each ref its commit, in order, and nothing for one that the remote lacks', async () => {
    const { origin, mirror } = await mirrored();
    expect(await mirror.fetch([MAIN], fresh())).toEqual([undefined]);
    const first = origin.commit({ a: '1' });
    origin.git('update-ref', 'refs/pull/7/head', first);
    origin.git('branch', 'función');
    const second = origin.commit({ a: '2' });
    const refs = ['refs/pull/7/head', 'refs/heads/mai', MAIN, 'refs/heads/función', 'refs/heads/année', MAIN];
    expect(await mirror.fetch(refs, fresh())).toEqual([first, undefined, second, first, undefined, second]);
  });

  it('follows a force-push, a deletion, and a branch replaced by a folder of branches', async () => {
    const { origin, mirror, sync, logged } = await mirrored();
    const old = origin.commit({ a: '1' });
    origin.git('branch', 'a');
    await mirror.fetch([MAIN, 'refs/heads/a'], fresh());
    origin.git('commit', '--amend', '--message=Amended');
    origin.git('branch', '-D', 'a');
    origin.git('branch', 'a/b');
    const amended = origin.git('rev-parse', 'HEAD');
    expect(await sync()).toBe(amended);
    expect(await mirror.fetch(['refs/heads/a', 'refs/heads/a/b'], fresh())).toEqual([undefined, amended]);
    expect(await mirror.mergeBase(old, amended)).toBeUndefined();
    expect(logged).toEqual([]);
  });

  it('shares a fetch that is recent enough, and never one that started too early', async () => {
    const { origin, mirror, server } = await mirrored();
    const first = origin.commit();
    const since = Date.now();
    await Promise.all([1, 2, 3].map(() => mirror.fetch([MAIN], { since })));
    const second = origin.commit();
    expect(await mirror.fetch([MAIN], { since })).toEqual([first]);
    expect(server.lookups).toBe(1);

    let late: Promise<unknown[]> | undefined;
    server.intercept = () => {
      late ??= Promise.all([mirror.fetch([MAIN], fresh()), mirror.fetch([MAIN], fresh())]);
    };
    await mirror.fetch([MAIN], fresh());
    expect(await late).toEqual([[second], [second]]);
    expect(server.lookups).toBe(3);
  });

  it('starts git only for a ref that has moved, in any worker', async () => {
    const { origin, mirror, server, open, sync } = await mirrored();
    const first = origin.commit();
    origin.git('tag', '--annotate', '--message=One', 'v1');
    const refs = [MAIN, 'refs/tags/v1', 'refs/heads/none'];
    const tips = await mirror.fetch(refs, fresh());
    expect(tips).toEqual([first, origin.git('rev-parse', 'v1'), undefined]);
    expect(await open().fetch(refs, fresh())).toEqual(tips);
    expect(server.fetches).toBe(1);
    expect(origin.commit()).toBe(await sync());
    expect(server.fetches).toBe(2);
  });

  it.each([
    ['a refusal', 400, '0000'],
    ['a sign-in page', 200, '<html>\n0000'],
    ['a list that is cut short', 200, ''],
  ])('leaves it to git when a look at the tips gets %s', async (_, status, body) => {
    const { origin, mirror, server, sync } = await mirrored();
    origin.commit();
    await sync();
    const second = origin.commit();
    server.intercept = ({ headers }, response) =>
      !headers['user-agent']?.startsWith('git/') && response.writeHead(status).end(body);
    expect(await mirror.fetch([MAIN, 'refs/heads/none'], fresh())).toEqual([second, undefined]);
  });

  it('lets several workers fetch into one new mirror at once', async () => {
    const { origin, open, sync } = await mirrored();
    const commit = origin.commit({ a: '1' });
    expect(await Promise.all([1, 2, 3, 4].map(() => sync(open())))).toEqual(Array(4).fill(commit));
  });

  it('recovers from a half-made mirror and from the locks of a killed git', async () => {
    const { origin, dataDir, sync } = await mirrored();
    const gitDir = join(dataDir, 'mirrors/github-1.git');
    writeFiles(gitDir, { HEAD: '', 'config.lock': '' });
    expect(origin.commit({ a: '1' })).toBe(await sync());
    const refs = join(gitDir, 'refs/fetched');
    for (const name of readdirSync(refs)) writeFileSync(join(refs, `${name}.lock`), '');
    expect(origin.commit({ a: '2' })).toBe(await sync());
  });

  it.each(['main', '--upload-pack=x', 'refs/heads/*', 'refs/heads/a:refs/b', 'refs/heads/a b', 'refs/../x'])(
    'refuses %s as a ref',
    async (ref) => {
      const { mirror } = await mirrored();
      await expect(mirror.fetch([ref], fresh())).rejects.toThrow('is not a valid git ref');
    },
  );
});

describe('cancelling', () => {
  it('ends git and its connection, and the next fetch works', async () => {
    const { origin, mirror, server, sync } = await mirrored();
    const commit = origin.commit();
    const controller = new AbortController();
    let closed: Promise<unknown> | undefined;
    server.intercept = (request) => {
      closed = once(request.socket, 'close');
      controller.abort(new Error('stopped'));
      return true;
    };
    await expect(mirror.fetch([MAIN], { since: 0, signal: controller.signal })).rejects.toThrow('stopped');
    await closed;
    server.intercept = () => false;
    expect(await sync()).toBe(commit);
  });

  it('leaves a shared fetch running for the other caller', async () => {
    const { origin, mirror, server } = await mirrored();
    const commit = origin.commit();
    const controller = new AbortController();
    server.intercept = () => controller.abort(new Error('stopped'));
    const leaving = mirror.fetch([MAIN], { since: 0, signal: controller.signal });
    const staying = mirror.fetch([MAIN], { since: 0 });
    await expect(leaving).rejects.toThrow('stopped');
    expect(await staying).toEqual([commit]);
    expect(server.fetches).toBe(1);
  });
});

describe('failures', () => {
  it.each([
    [401, "refused the bot's credentials"],
    [403, "refused the bot's credentials"],
    [404, 'repository was not found'],
    [500, 'Check the server'],
  ])('explains status %i, keeps the password out, and tries again next time', async (status, advice) => {
    const { origin, mirror, server } = await mirrored();
    const commit = origin.commit();
    server.intercept = (_, response: ServerResponse) =>
      response.writeHead(status, { 'content-type': 'text/plain' }).end(`${CREDENTIALS.password} ${BASIC}`);
    const error = await mirror.fetch([MAIN], { since: 0 }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toContain(advice);
    expect(error.message).not.toMatch(new RegExp(`${CREDENTIALS.password}|${BASIC}`));
    server.intercept = () => false;
    expect(await mirror.fetch([MAIN], { since: 0 })).toEqual([commit]);
  });

  it('gives up on a stalled transfer', async () => {
    const { server, sync } = await mirrored({ stallSeconds: 1 });
    server.intercept = () => true;
    await expect(sync()).rejects.toThrow('The transfer stalled');
  });

  it('says when git is not installed', async () => {
    const { sync } = await mirrored({ env: { PATH: tempDir() } });
    await expect(sync()).rejects.toThrow('git was not found');
  });
});

describe('credentials and configuration', () => {
  it('follows no redirect', async () => {
    const { server, sync } = await mirrored();
    const elsewhere = vi.fn((_, response) => response.end());
    const location = `http://localhost:${await listen(createServer(elsewhere))}/.git/info/refs`;
    server.intercept = (_, response) => response.writeHead(301, { location }).end();
    await expect(sync()).rejects.toThrow('redirect');
    expect(elsewhere).not.toHaveBeenCalled();
  });

  it('refuses a URL that is not HTTP or that holds credentials', async () => {
    const { origin, remote, sync } = await mirrored();
    for (const url of [remote.url.replace('//', '//bot:password@'), origin.dir, `file://${origin.dir}`]) {
      remote.url = url;
      await expect(sync()).rejects.toThrow('must be http or https, with no credentials');
    }
  });

  it('puts the password in no argument and no file', async () => {
    const bin = tempDir();
    const script = `#!/bin/sh\necho "$@" >> '${bin}/arguments'\nPATH='${PATH}' exec git "$@"\n`;
    writeFileSync(join(bin, 'git'), script, { mode: 0o755 });
    const { origin, dataDir, sync } = await mirrored({ env: { PATH: bin } });
    origin.commit({ a: '1' });
    await sync();
    const files = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const written = [join(bin, 'arguments'), ...files.map((file) => join(file.parentPath, file.name))]
      .map((path) => readFileSync(path, 'latin1'))
      .join();
    expect(written).toContain(' fetch ');
    expect(written).not.toMatch(new RegExp(`${CREDENTIALS.password}|${BASIC}`));
  });

  it("ignores the user's configuration and git variables, and runs no hook", async () => {
    const home = tempDir({ '.gitconfig': '[broken' });
    const env = { PATH, HOME: home, GIT_CONFIG_GLOBAL: join(home, '.gitconfig'), GIT_OBJECT_DIRECTORY: home };
    const { origin, dataDir, sync } = await mirrored({ env });
    await sync();
    const hooks = join(dataDir, 'mirrors/github-1.git/hooks');
    mkdirSync(hooks);
    writeFileSync(join(hooks, 'reference-transaction'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
    expect(origin.commit()).toBe(await sync());
    expect(readdirSync(home)).toEqual(['.gitconfig']);
  });
});

describe.skipIf(spawnSync('openssl', ['version']).error)('a company network (needs openssl)', () => {
  it('trusts a private authority as well as the usual ones, and only when told to', async () => {
    const { caFile, tls } = privateCertificate();
    const { origin, open, sync, dataDir } = await mirrored({ tls });
    const commit = origin.commit();
    await expect(sync()).rejects.toThrow('set NODE_EXTRA_CA_CERTS');
    await expect(sync(open({ caFile: `${caFile}.gone` }))).rejects.toThrow('NODE_EXTRA_CA_CERTS cannot be read');
    expect(await sync(open({ caFile }))).toBe(commit);
    expect(readFileSync(join(dataDir, 'git-ca-bundle.pem'), 'utf8')).toContain(rootCertificates[0]);
  });

  it('goes through HTTPS_PROXY, except for the hosts in NO_PROXY', async () => {
    const { origin, open, port, sync } = await mirrored(privateCertificate());
    const commit = origin.commit();
    const proxy = await tunnel(port);
    for (const NO_PROXY of ['localhost', `other.test, localhost:${port}`, '*.localhost', '*', 'localhost:1']) {
      expect(proxy.asked).toEqual([]);
      expect(await sync(open({ env: { PATH, HTTPS_PROXY: proxy.url, NO_PROXY } }))).toBe(commit);
    }
    expect(proxy.asked).toContain(`localhost:${port}`);
  });
});
