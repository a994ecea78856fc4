const ARCHITECTURES: Partial<Record<string, { audit: number; column: 0 | 1 }>> = {
  x64: { audit: 0xc000003e, column: 0 },
  arm64: { audit: 0xc00000b7, column: 1 },
};

/** A system call's number on x86-64 and on arm64. */
type Call = [number, number];

/** Programs take these for features that the kernel lacks, and do without. */
const ABSENT: Record<string, Call> = {
  // The bot's keyrings belong to no namespace.
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  // With these, a command could talk the sandbox's first process out of dying with the bot.
  ptrace: [101, 117],
  process_vm_writev: [311, 271],
  // Its flags are in memory, where a filter cannot read them.
  clone3: [435, 435],
  // Large parts of the kernel that builds and tests do not need.
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  io_uring_setup: [425, 425],
};

const CLONE_NEWUSER = 0x10000000;
/**
 * Unix, IPv4, IPv6 and netlink, by which programs list the network's interfaces. A virtual machine's line to its host
 * passes by the network namespace, and the other families make the kernel load code that builds have no use for.
 */
const SOCKET_FAMILIES = [1, 2, 10, 16];
const X32_CALLS = 0x40000000;

const [LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN] = [0x20, 0x15, 0x35, 0x45, 0x06];
const [NUMBER, ARCHITECTURE, FIRST_ARGUMENT] = [0, 4, 16];
const [ALLOW, EPERM, ENOSYS, EAFNOSUPPORT] = [0x7fff0000, 0x50001, 0x50026, 0x50061];

/** An operation, its operand, and how many instructions to skip when its test fails. */
type Instruction = [operation: number, operand: number, skip?: number];

function when(test: number, value: number, ...then: Instruction[]): Instruction[] {
  return [[test, value, then.length], ...then];
}

/** A user namespace of its own would give a command capabilities, and mounts. */
const NO_USER_NAMESPACE: Instruction[] = [...when(IF_ANY_BIT, CLONE_NEWUSER, [RETURN, EPERM]), [RETURN, ALLOW]];
const USUAL_FAMILIES: Instruction[] = [
  ...SOCKET_FAMILIES.flatMap((family) => when(IF_EQUAL, family, [RETURN, ALLOW])),
  [RETURN, EAFNOSUPPORT],
];

/** Judged by their first argument. */
const RESTRICTED: Record<string, [call: Call, verdict: Instruction[]]> = {
  clone: [[56, 220], NO_USER_NAMESPACE],
  unshare: [[272, 97], NO_USER_NAMESPACE],
  socket: [[41, 198], USUAL_FAMILIES],
  socketpair: [[53, 199], USUAL_FAMILIES],
};

export function supportsSeccomp(): boolean {
  return process.arch in ARCHITECTURES;
}

/** The classic BPF program that bubblewrap loads. */
export function seccompFilter(): Buffer {
  const architecture = ARCHITECTURES[process.arch];
  if (!architecture) throw new Error(`There is no system call filter for ${process.arch}.`);
  const { audit, column } = architecture;
  const rules: Instruction[] = [
    [LOAD, NUMBER],
    ...when(IF_AT_LEAST, X32_CALLS, [RETURN, ENOSYS]),
    ...Object.values(ABSENT).flatMap((call) => when(IF_EQUAL, call[column], [RETURN, ENOSYS])),
    ...Object.values(RESTRICTED).flatMap(([call, verdict]) =>
      when(IF_EQUAL, call[column], [LOAD, FIRST_ARGUMENT], ...verdict),
    ),
    [RETURN, ALLOW],
  ];
  const program: Instruction[] = [[LOAD, ARCHITECTURE], ...when(IF_EQUAL, audit, ...rules), [RETURN, ENOSYS]];

  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [operation, operand, skip = 0]] of program.entries()) {
    bytes.writeUInt16LE(operation, index * 8);
    bytes.writeUInt8(skip, index * 8 + 3);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
