import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from './ports.ts';
import { isRunning, type MarkedProcess } from './process.ts';
import { condaForge, findProgram } from './program.ts';
import { sdkDownload } from './sdk-download.ts';

const START_TIMEOUT_MS = 60_000;

// By default the server looks for new tasks 20 times a second and fires timers up to a second late.
export const TUNING = [
  'history.transferProcessorMaxPollRPS=1000',
  'history.timerProcessorMaxPollRPS=1000',
  'history.timerProcessorMaxTimeShift="5ms"',
  // A closed workflow can be deleted only after this checkpoint, which is otherwise 30 s away.
  'history.transferProcessorUpdateAckInterval="1s"',
  'system.enableActivityEagerExecution=true',
];
const PRAGMAS = ['journal_mode=WAL', 'synchronous=NORMAL'];

export interface DevServerOptions {
  port: number;
  uiPort: number;
  /** The database. Without one the server keeps everything in memory. */
  file?: string;
  /** Where its output goes. */
  log: string;
  /** Letters, digits and dashes that tell its process from every other. */
  mark: string;
  /** Whether it is out of reach of the terminal's Ctrl-C. */
  detached: boolean;
  /** More dynamic configuration, each as `key=value`. It replaces the tuning of the same key. */
  settings?: string[];
}

export interface DevServer extends MarkedProcess {
  address: string;
  uiUrl: string;
  log: string;
}

export function findTemporal(): Promise<string> {
  return findProgram({
    name: 'temporal',
    variable: 'COPPICE_TEMPORAL_PATH',
    sources: [sdkDownload('createLocal'), condaForge('temporalio-cli', 'temporal')],
    advice: 'Install the Temporal CLI: https://docs.temporal.io/cli.',
  });
}

/** Starts `program` as a tuned dev server on loopback. It does not keep this process alive. */
export async function spawnDevServer(program: string, options: DevServerOptions): Promise<DevServer> {
  const { port, uiPort, file, log, mark, detached, settings = [] } = options;
  const keyOf = (setting: string): string | undefined => setting.split('=')[0];
  const tuning = TUNING.filter((usual) => !settings.map(keyOf).includes(keyOf(usual)));
  const args = [
    ...['server', 'start-dev', '--ip', LOOPBACK, '--port', `${port}`, '--ui-port', `${uiPort}`],
    // The server ignores settings that it does not know, so one can carry the mark.
    ...[...tuning, ...settings, `coppice.mark="${mark}"`].flatMap((setting) => ['--dynamic-config-value', setting]),
    ...(file ? ['--db-filename', file, ...PRAGMAS.flatMap((pragma) => ['--sqlite-pragma', pragma])] : []),
  ];
  const output = await open(log, 'w');
  try {
    const stdio = ['ignore' as const, output.fd, output.fd];
    const child = spawn(program, args, { cwd: dirname(log), stdio, detached, windowsHide: true });
    child.unref();
    await once(child, 'spawn');
    return { pid: child.pid!, mark, address: `${LOOPBACK}:${port}`, uiUrl: `http://${LOOPBACK}:${uiPort}`, log };
  } finally {
    await output.close();
  }
}

/**
 * Resolves once the server takes requests. Its own banner is the proof: an answer on its port could come from a
 * server that got there first.
 */
export async function untilServing(server: DevServer): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  const banner = new RegExp(`Server: +\\S+:${server.address.split(':')[1]}\\s`);
  for (;;) {
    await sleep(25);
    const running = await isRunning(server);
    const output = await readFile(server.log, 'utf8');
    if (running && banner.test(output)) return;
    if (!running || Date.now() > deadline) {
      const what = running ? `did not start within ${START_TIMEOUT_MS / 1000} s` : 'stopped while starting';
      throw new Error(`The Temporal dev server ${what}. From ${server.log}:\n${output.trim().slice(-1000)}`);
    }
  }
}
