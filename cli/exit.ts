import { constants } from 'node:os';
import type { Result } from '../workflows/protocol/types.ts';
import { draw, note } from './screen.ts';

/** npm passes on a Ctrl-C that the terminal has already delivered, so one key press can arrive twice. */
const ECHO_MS = 500;

export const EXIT = {
  done: 0,
  error: 1,
  usage: 2,
  pending: 3,
  incomplete: 4,
  interrupted: 5,
  closed: 6,
  timeout: 7,
} as const satisfies Record<Result['status'] | 'usage', number>;

/** The command line or the input is wrong, and nothing was done. */
export class UsageError extends Error {}

/** The user asked this process to leave. Trees are not affected. */
export class Leaving extends Error {
  constructor(readonly exitCode: number) {
    super('leaving');
  }
}

/** Rejects at the first Ctrl-C or SIGTERM, so that a worker can finish what it holds. The second ends the process. */
export function untilSignalled(): Promise<never> {
  let firstAt: number | undefined;
  return new Promise((_resolve, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM'] as const) {
      const exitCode = 128 + constants.signals[signal];
      process.on(signal, () => {
        firstAt ??= Date.now();
        if (Date.now() - firstAt > ECHO_MS) {
          draw([]);
          note('Left without waiting for the worker.');
          process.exit(exitCode);
        }
        reject(new Leaving(exitCode));
      });
    }
  });
}

/** Ends the process once its output is written, whatever timers or sockets the definitions left open. */
export async function exit(code: number): Promise<never> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit(code);
}
