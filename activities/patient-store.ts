// Sits out a passing fault of the store inside the activity. Another attempt would not have what this one has made.
import { setTimeout as sleep } from 'node:timers/promises';
import { asyncLocalStorage, type Context } from '@temporalio/activity';
import { codeOf, isPassing } from '../store/faults.ts';
import type { Store } from '../store/store.ts';
import { activityNameOf } from '../workflows/protocol/jobs.ts';
import { messageOf } from '../workflows/protocol/text.ts';

/** How long one read or write is tried for. They are read at each use, so that tests can shorten them. */
export const patience = {
  /** From an activity's first write on. That is its start marker, so it may since have paid for or done something. */
  holdingMs: 3_600_000,
  /** Before that it has nothing to lose, and another worker may be able to reach the store. */
  emptyHandedMs: 10_000,
  /** An interrupt or a close is waiting for the activity. */
  cancelledMs: 5_000,
};

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 1_000;

/** A caller waits for these, they hold nothing of their own, and Temporal gives them a limited number of attempts. */
const IMPATIENT = (['save', 'partial', 'branch', 'errand'] as const).map(activityNameOf);

const writers = new WeakSet<Context>();
const warned = new WeakSet<Context>();

function patienceOf(activity: Context): number {
  if (IMPATIENT.includes(activity.info.activityType)) return 0;
  // Without a request to cancel, the worker is stopping or has lost the activity.
  if (activity.cancellationSignal.aborted)
    return activity.cancellationDetails?.cancelRequested ? patience.cancelledMs : 0;
  return writers.has(activity) ? patience.holdingMs : patience.emptyHandedMs;
}

function warnOnce(activity: Context, error: unknown): void {
  if (warned.has(activity)) return;
  warned.add(activity);
  // Not the error itself, which can carry the connection's settings.
  activity.log.warn('The store failed, so the call waits and tries it again', {
    fault: codeOf(error) ?? messageOf(error),
  });
}

async function retried<T>(kind: 'read' | 'write', work: () => Promise<T>): Promise<T> {
  const activity = asyncLocalStorage.getStore();
  if (!activity) return work();
  if (kind === 'write') writers.add(activity);
  const startedAt = performance.now();
  for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_DELAY_MS)) {
    try {
      return await work();
    } catch (error) {
      const isOutOfTime = (): boolean => performance.now() - startedAt >= patienceOf(activity);
      if (!isPassing(error) || isOutOfTime()) throw error;
      warnOnce(activity, error);
      await sleep(delayMs * (0.5 + Math.random() / 2));
      if (isOutOfTime()) throw error;
    }
  }
}

/** A write that fails may have been committed all the same, so the next try of `put` can meet its own entry. */
export function patientStore(store: Store): Store {
  return {
    put: (...args) => retried('write', () => store.put(...args)),
    get: (...args) => retried('read', () => store.get(...args)),
    chain: (...args) => retried('read', () => store.chain(...args)),
    putFile: (...args) => retried('write', () => store.putFile(...args)),
    file: (...args) => retried('read', () => store.file(...args)),
    allowances: {
      hold: (...args) => retried('write', () => store.allowances.hold(...args)),
      renew: (...args) => retried('write', () => store.allowances.renew(...args)),
      settle: (...args) => retried('write', () => store.allowances.settle(...args)),
      read: (...args) => retried('read', () => store.allowances.read(...args)),
    },
    // Nothing that is paid for depends on the log, and its writer has its own patience.
    events: store.events,
    erase: (tree) => store.erase(tree),
    close: () => store.close(),
  };
}
