import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const GRACE_MS = 5_000;

/** A process that may have been started by another. Pids are reused, so it is also known by a mark in its arguments. */
export interface MarkedProcess {
  pid: number;
  mark: string;
}

export async function isRunning({ pid, mark }: MarkedProcess): Promise<boolean> {
  return (await commandLine(pid).catch(() => '')).includes(mark);
}

/** Asks the process to end, kills it if it does not, and resolves once it is gone. */
export async function endProcess(target: MarkedProcess): Promise<void> {
  const deadline = Date.now() + GRACE_MS;
  for (let asked = false; await isRunning(target); asked = true) {
    if (!asked) signal(target.pid, 'SIGTERM');
    else if (Date.now() > deadline) signal(target.pid, 'SIGKILL');
    await sleep(25);
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

async function commandLine(pid: number): Promise<string> {
  if (process.platform === 'linux') return readFile(`/proc/${pid}/cmdline`, 'utf8');
  const run = promisify(execFile);
  const { stdout } = await (process.platform === 'win32'
    ? run('powershell', [
        '-NoProfile',
        '-Command',
        `(Get-CimInstance Win32_Process -Filter ProcessId=${pid}).CommandLine`,
      ])
    : run('ps', ['-ww', '-o', 'args=', '-p', String(pid)]));
  return stdout;
}
