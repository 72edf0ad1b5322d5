import { fork } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { CreateWorkerOptions } from '../../worker/index.ts';

const MAIN = fileURLToPath(new URL('worker-main.mjs', import.meta.url));

/** Runs the agents of `workerOptions(input)`, which `module` exports, in a process that a test can kill. */
export async function startWorkerProcess(module: URL, input: unknown, options: Partial<CreateWorkerOptions>) {
  const child = fork(MAIN, [JSON.stringify({ module: fileURLToPath(module), input, options })], {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let log = '';
  child.stderr!.on('data', (chunk) => (log = log.slice(-4000) + chunk));
  const exited = once(child, 'exit').then(([code, signal]) => ({ code, signal }));
  await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error(`The worker stopped while starting:\n${log}`))),
  ]);
  return {
    pid: child.pid!,
    exited,
    kill(signal: NodeJS.Signals = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
  };
}

export type WorkerProcess = Awaited<ReturnType<typeof startWorkerProcess>>;

/** What models and tools did, in a file that outlasts their processes. */
export function journalAt(file: string) {
  return {
    note: (what: string, details?: object) =>
      appendFileSync(file, `${JSON.stringify({ what, pid: process.pid, at: Date.now(), ...details })}\n`),
    read(what?: string): any[] {
      const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
      return lines.map((line) => JSON.parse(line)).filter((entry) => !what || entry.what === what);
    },
  };
}
