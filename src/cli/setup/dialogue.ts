import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { withRunnableAdvice } from '../advice.ts';
import { printable } from '../terminal.ts';

/** Questions go to standard error. Answers are lines of standard input, typed or piped. */
export interface Dialogue {
  tell(text: string): void;
  /** Undefined once there is no more input. */
  ask(question: string, options?: { isSecret?: boolean }): Promise<string | undefined>;
  close(): void;
}

export function openDialogue(): Dialogue {
  const terminal = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  let isMuted = false;
  const output = new Writable({
    write(chunk, _encoding, done) {
      if (!isMuted) process.stderr.write(chunk);
      done();
    },
  });
  const reader = createInterface({
    input: process.stdin,
    output: Object.assign(output, { columns: process.stderr.columns }),
    terminal,
    historySize: 0,
  });
  const lines = reader[Symbol.asyncIterator]();
  let isClosed = false;
  reader.on('close', () => {
    isClosed = true;
  });
  // In a terminal, readline takes Ctrl-C for itself.
  reader.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));

  return {
    tell: (text) => void process.stderr.write(`${printable(withRunnableAdvice(text))}\n`),
    async ask(question, { isSecret = false } = {}) {
      reader.setPrompt(`${printable(question)} `);
      if (!isClosed) reader.prompt();
      isMuted = isSecret;
      const { done, value } = await lines.next();
      isMuted = false;
      if (isSecret || !terminal) process.stderr.write('\n');
      return done ? undefined : value.trim();
    },
    close: () => reader.close(),
  };
}
