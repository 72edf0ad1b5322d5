import { spawn, spawnSync, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import crossSpawn from 'cross-spawn';

/** How long a server has to end after its input closes, and again after SIGTERM. */
const GRACE_MS = 2_000;
const POLL_MS = 10;
const IS_WINDOWS = process.platform === 'win32';
/** `read` returns when the worker's end of the pipe closes, which the kernel sees to however the worker dies. */
const WATCHDOG = 'read _; sleep 1; kill -TERM "-$1" && sleep 2 && kill -KILL "-$1"';

/** Trees that have no watchdog, for want of a shell. */
const unwatched = new Set<ProcessTree>();

/**
 * A program and all that it starts. `npx` and shells do not pass signals on, so the program gets a process group of its
 * own, and signals go to the group.
 */
export class ProcessTree {
  readonly root: ChildProcessWithoutNullStreams;
  readonly #watchdog?: ChildProcess;
  #ending?: Promise<void>;

  constructor(command: string, args: string[], options: { env: NodeJS.ProcessEnv; cwd?: string }) {
    const spawned = crossSpawn(command, args, { ...options, detached: !IS_WINDOWS, windowsHide: true });
    this.root = spawned as ChildProcessWithoutNullStreams;
    if (spawned.pid === undefined) return;
    this.#watchdog = IS_WINDOWS ? undefined : startWatchdog(spawned.pid);
    if (this.#watchdog?.pid !== undefined) return;
    if (unwatched.size === 0) process.on('exit', ProcessTree.#killUnwatched);
    unwatched.add(this);
  }

  /** Closes the program's input, and then signals whatever is left. */
  end(): Promise<void> {
    return (this.#ending ??= this.#end());
  }

  async #end(): Promise<void> {
    if (this.root.pid === undefined) return;
    this.root.stdin.end();
    await withinGrace(() => this.#hasRootExited);
    this.#signal('SIGTERM');
    if (!(await withinGrace(() => this.#hasRootExited && !this.#signal(0)))) {
      this.#signal('SIGKILL');
      await withinGrace(() => this.#hasRootExited);
    }
    // The group's id may now be given to another process, so nothing must signal it later.
    this.#watchdog?.kill('SIGKILL');
    if (unwatched.delete(this) && unwatched.size === 0) process.off('exit', ProcessTree.#killUnwatched);
  }

  get #hasRootExited(): boolean {
    return this.root.exitCode !== null || this.root.signalCode !== null;
  }

  /** Whether any process was there to get the signal. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    const { pid } = this.root;
    if (pid === undefined) return false;
    if (IS_WINDOWS) {
      if (this.#hasRootExited) return false;
      if (signal) spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true });
      return true;
    }
    try {
      return process.kill(-pid, signal);
    } catch {
      return false;
    }
  }

  static readonly #killUnwatched = (): void => unwatched.forEach((tree) => tree.#signal('SIGKILL'));
}

function startWatchdog(group: number): ChildProcess {
  // Detached, or a signal to the worker's own group would end it too.
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'coppice-mcp-watchdog', String(group)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH },
  });
  return watchdog.on('error', () => {});
}

async function withinGrace(isDone: () => boolean): Promise<boolean> {
  for (const deadline = performance.now() + GRACE_MS; !isDone(); await sleep(POLL_MS)) {
    if (performance.now() > deadline) return false;
  }
  return true;
}
