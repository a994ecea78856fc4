import { describe, expect, it } from 'vitest';
import { seccompFilter } from '../../src/workspace/sandbox/seccomp.ts';
import { lacks } from '../support/servers.ts';
import { ok, sandboxed } from './sandboxed.ts';

const [ALLOW, EPERM, ENOSYS, EAFNOSUPPORT] = [0x7fff0000, 0x50001, 0x50026, 0x50061];

/** From the kernel's asm/unistd_64.h and asm-generic/unistd.h. */
const MACHINES = {
  x64: { audit: 0xc000003e, read: 0, socket: 41, socketpair: 53, clone: 56, unshare: 272, ptrace: 101, keyctl: 250 },
  arm64: {
    audit: 0xc00000b7,
    read: 63,
    socket: 198,
    socketpair: 199,
    clone: 220,
    unshare: 97,
    ptrace: 117,
    keyctl: 219,
  },
};

/** Runs the filter as the kernel would, which alone could not show what it does on the other architecture. */
function verdictOf(filter: Buffer, audit: number, call: number, argument = 0) {
  let value = 0;
  for (let at = 0; ; at += 8) {
    const [operation, operand] = [filter.readUInt16LE(at), filter.readUInt32LE(at + 4)];
    if (operation === 0x06) return operand;
    if (operation === 0x20) value = { 0: call, 4: audit, 16: argument }[operand]!;
    else {
      const passes = { 21: value === operand, 53: value >= operand, 69: (value & operand) !== 0 }[operation];
      at += 8 * filter[at + (passes ? 2 : 3)]!;
    }
  }
}

function filterFor(arch: string) {
  const real = Object.getOwnPropertyDescriptor(process, 'arch')!;
  Object.defineProperty(process, 'arch', { value: arch });
  try {
    return seccompFilter();
  } finally {
    Object.defineProperty(process, 'arch', real);
  }
}

describe.each(Object.entries(MACHINES))('the filter for %s', (arch, { audit, ...calls }) => {
  const filter = filterFor(arch);
  const verdict = (call: number, argument?: number) => verdictOf(filter, audit, call, argument);

  it('lets ordinary calls through, and no 32-bit one', () => {
    expect([verdict(calls.read), verdict(calls.clone, 0x3d0f00)]).toEqual([ALLOW, ALLOW]);
    expect([verdictOf(filter, 0x40000003, calls.read), verdict(0x40000000 + calls.read)]).toEqual([ENOSYS, ENOSYS]);
  });

  it('refuses user namespaces, tracing and keyrings', () => {
    expect([calls.clone, calls.unshare].map((call) => verdict(call, 0x10020000))).toEqual([EPERM, EPERM]);
    expect([calls.ptrace, calls.keyctl, 435].map((call) => verdict(call))).toEqual([ENOSYS, ENOSYS, ENOSYS]);
  });

  it.each(['socket', 'socketpair'] as const)('gives %s four families', (name) => {
    const families = Array.from({ length: 64 }, (_, family) => family);
    expect(families.filter((family) => verdict(calls[name], family) !== EAFNOSUPPORT)).toEqual([1, 2, 10, 16]);
  });
});

it.skipIf(lacks('bwrap', 'python3'))('a command has the sockets that builds use, and no raw packets', async () => {
  const script = `from socket import *
socketpair(), socket(AF_INET)
print(if_nameindex()[0][1])
try: socket(AF_PACKET, SOCK_RAW)
except OSError as error: print(error.strerror)`;
  const { bash } = await sandboxed();
  expect(await bash(`python3 -c '${script}'`)).toBe(ok('lo', 'Address family not supported by protocol'));
});
