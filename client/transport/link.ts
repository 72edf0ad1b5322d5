// Every call to Temporal goes through here, to be retried, and to fail with a cause rather than hang.
import { setMaxListeners } from 'node:events';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { Store } from '../../store/store.ts';
import { after, backOff, race, sleep, type Task } from './async.ts';
import { CoppiceError } from '../errors.ts';
import { deadlines } from './deadlines.ts';
import { explain, GRPC, grpcCodeOf, isPassing, noServer } from './faults.ts';

const WORKER_SEEN_FOR_MS = 10_000;
const RETRY_FOR_MS = 120_000;
const LONGEST_TRY_MS = 600_000;
const SDK_RETRY_PAUSE_MS = 30_000;
const WORKFLOW_TASK_QUEUE = 1;
const TASK_SCHEDULED: unknown = 1;

/** Signals lengthen a history too, but without a worker they leave a workflow task waiting. */
function wasServedBetween(before: WorkflowExecutionDescription, now: WorkflowExecutionDescription): boolean {
  return now.historyLength !== before.historyLength && now.raw.pendingWorkflowTask?.state !== TASK_SCHEDULED;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** The workflow whose worker has to answer. */
  servedBy?: string;
  /** For a call that may rightly take long: runs now and then in place of the deadline, and throws to end the call. */
  check?: Task<unknown>;
}

interface WorkerCheck {
  done: Promise<void>;
  /** When it stops counting. */
  until: number;
}

export class Link {
  readonly client: Client;
  readonly taskQueue: string;
  /** The workers' store, if the client was given it. */
  readonly store: Store | undefined;
  readonly #closed = new AbortController();
  readonly #tries = new Set<Promise<unknown>>();
  readonly #workerChecks = new Map<string, WorkerCheck>();
  #serverSeenAt = 0;

  constructor(client: Client, taskQueue: string, store?: Store) {
    this.client = client;
    this.store = store;
    this.taskQueue = taskQueue;
    setMaxListeners(0, this.#closed.signal);
  }

  get namespace(): string {
    return this.client.options.namespace;
  }

  get #address(): string | undefined {
    return (this.client.connection as { options?: { address?: string } }).options?.address;
  }

  /** Ends the calls in flight and refuses new ones. */
  async close(): Promise<void> {
    this.#closed.abort(new CoppiceError('failed', 'This Coppice client has been closed. Its trees go on.'));
    // A retry that the SDK has scheduled throws out of its timer if it finds the connection closed.
    await race<unknown>([() => Promise.allSettled(this.#tries), after(SDK_RETRY_PAUSE_MS, () => null)]);
  }

  /** Like `race`, and ends when the link closes. */
  race<T>(tasks: Task<T>[], signal?: AbortSignal): Promise<T> {
    return race(tasks, signal, this.#closed.signal);
  }

  /** `rpc` must be safe to repeat. */
  call<T>(rpc: Task<T>, options: CallOptions = {}): Promise<T> {
    return this.race([(signal) => this.#retry(rpc, signal), (signal) => this.#watch(options, signal)], options.signal);
  }

  /** One try. The SDK never removes its abort listeners, so each try has a signal of its own. */
  async once<T>(rpc: Task<T>, signal?: AbortSignal): Promise<T> {
    const send: Task<T> = (own) => {
      // An abort does not reach the SDK's own retries, but they read this date again and stop at one that has passed.
      const deadline = new Date(Date.now() + LONGEST_TRY_MS);
      own.addEventListener('abort', () => deadline.setTime(0));
      const sent = this.client.withDeadline(deadline, () => this.client.withAbortSignal(own, () => rpc(own)));
      this.#tries.add(sent);
      return sent.finally(() => this.#tries.delete(sent));
    };
    const answer = await race([send], signal);
    this.#serverSeenAt = Date.now();
    return answer;
  }

  describe(workflowId: string, signal?: AbortSignal): Promise<WorkflowExecutionDescription> {
    return this.call(() => this.client.workflow.getHandle(workflowId).describe(), { signal });
  }

  /** Throws unless a worker polls the task queue, or the server will not say. Callers share one check. */
  requireWorker(taskQueue: string, signal?: AbortSignal): Promise<void> {
    const known = this.#workerChecks.get(taskQueue);
    const { done } = known && Date.now() < known.until ? known : this.#checkForWorker(taskQueue);
    return signal ? race([() => done], signal) : done;
  }

  #checkForWorker(taskQueue: string): WorkerCheck {
    const check = { until: Infinity, done: this.#findWorker(taskQueue) };
    this.#workerChecks.set(taskQueue, check);
    check.done.then(
      () => (check.until = Date.now() + WORKER_SEEN_FOR_MS),
      () => (check.until = 0),
    );
    return check;
  }

  async #findWorker(taskQueue: string): Promise<void> {
    const request = { namespace: this.namespace, taskQueue: { name: taskQueue }, taskQueueType: WORKFLOW_TASK_QUEUE };
    const isPolled = (): Promise<boolean> =>
      this.call(() => this.client.workflowService.describeTaskQueue(request)).then(
        ({ pollers }) => pollers.length > 0,
        (error: unknown) => {
          if (error instanceof CoppiceError && error.code === 'failed' && grpcCodeOf(error)) return true;
          throw error;
        },
      );
    const giveUpAt = Date.now() + deadlines.workerGraceMs;
    for (let ms = 10; !(await isPolled()); ms = Math.min(ms * 2, 250)) {
      if (Date.now() > giveUpAt) throw this.noWorker(taskQueue, 'polls');
      await sleep(ms, this.#closed.signal);
    }
  }

  noWorker(taskQueue: string, fault: 'polls' | 'answers on'): CoppiceError {
    const problem = `No worker ${fault} the task queue "${taskQueue}" in the namespace "${this.namespace}".`;
    const fix = 'Start one with `coppice worker` or createWorker(), or name the task queue that yours uses.';
    return new CoppiceError('noWorker', `${problem} ${fix}`);
  }

  async #retry<T>(rpc: Task<T>, signal: AbortSignal): Promise<T> {
    const pause = backOff(10, 500);
    for (let giveUpAt = Infinity; ;) {
      const sentAt = Date.now();
      try {
        return await this.once(rpc, signal);
      } catch (error) {
        // A long poll that held for a while was not failing all that time.
        if (Date.now() - sentAt > deadlines.serverGraceMs) giveUpAt = Infinity;
        giveUpAt = Math.min(giveUpAt, Date.now() + RETRY_FOR_MS);
        if (!isPassing(error) || Date.now() > giveUpAt) throw explain(error, this.#address, this.namespace);
        await pause(signal);
      }
    }
  }

  /** Looks for the reason that a call is slow, so a quick call costs nothing more. */
  async #watch({ servedBy, check }: CallOptions, signal: AbortSignal): Promise<never> {
    let deadline = Date.now() + deadlines.answerMs;
    let before: WorkflowExecutionDescription | undefined;
    for (let ms = deadlines.slowMs; ; ms = check ? Math.min(ms * 1.5, deadlines.answerMs) : ms) {
      await sleep(ms, signal);
      await this.#requireServer(signal);
      const now = servedBy === undefined ? undefined : await this.describe(servedBy, signal);
      if (before && now && wasServedBetween(before, now)) deadline = Date.now() + deadlines.answerMs;
      before = now;
      const taskQueue = now?.taskQueue;
      if (taskQueue) await this.requireWorker(taskQueue, signal);
      if (check) await check(signal);
      else if (Date.now() > deadline) {
        if (taskQueue) throw this.noWorker(taskQueue, 'answers on');
        throw new CoppiceError('noServer', `Temporal is up, but did not answer in ${deadlines.answerMs / 1000} s.`);
      }
    }
  }

  async #requireServer(outer: AbortSignal): Promise<void> {
    if (Date.now() - this.#serverSeenAt < deadlines.slowMs) return;
    let lastError: unknown;
    const answers: Task<boolean> = async (signal) => {
      for (const pause = backOff(100, 500); ; await pause(signal)) {
        try {
          return await this.once(() => this.client.workflowService.getSystemInfo({}), signal).then(() => true);
        } catch (error) {
          if (!isPassing(error) || grpcCodeOf(error) === GRPC.resourceExhausted) return true;
          lastError = error;
        }
      }
    };
    if (await race([answers, after(deadlines.serverGraceMs, () => false)], outer)) return;
    throw noServer(this.#address, lastError);
  }
}
