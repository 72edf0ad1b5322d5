// Closing goes leaf first: the turn ends, the children close, `onClose` runs, and the last report goes up.
import type { CloseReason } from '../../protocol/types.ts';
import { addJob, cancelJobs, closedEnding, confirmNextReport, hasHook, trace } from '../record/access.ts';
import type { Closing, HandleRecord } from '../record/record.ts';
import { addEmptyResult } from '../turn/results.ts';

/** `by` is when running turns are aborted. A second close can only bring it forward. */
export function beginClosing(h: HandleRecord, reason: CloseReason, by: number): Closing {
  // The store may be back, so events that have been failing get their tries afresh.
  if (!h.closing) Object.assign(h.log, { failures: 0, retryAt: undefined });
  h.closing ??= { by, reason, hook: hasHook(h, 'onClose') ? 'due' : 'done', confirm: false };
  h.closing.by = Math.min(h.closing.by, by);
  if (reason === 'reset') h.closing.reason = reason;
  return h.closing;
}

/** A close that comes from outside the tree, so the ancestors have to hear of it before it counts as done. */
export function requestClose(h: HandleRecord, reason: CloseReason, force = reason === 'reset'): Closing {
  if (!h.closing) trace(h, 'closing');
  const closing = beginClosing(h, reason, force ? h.now : h.now + h.shutdownMs);
  closing.confirm = true;
  // Only a report finds out that the parent was terminated, and that nothing will be confirmed any more.
  if (h.parent) h.parent.digest = '';
  return closing;
}

/** Returns whether the handle has closed. */
export function advanceClosing(h: HandleRecord): boolean {
  const { closing } = h;
  if (h.state === 'closed') return true;
  if (!closing || h.turn || h.children.length > 0 || h.spawns.length > 0 || h.background.length > 0) return false;
  cancelJobs(h, (job) => job.name === 'waitFor' || job.name === 'stash');
  if (h.jobs.length > 0 || h.log.outbox.length > 0 || h.log.staleThrough !== undefined) return false;
  // An answer's reply has to be in the last report.
  if (h.verbs.some(({ wait }) => wait && wait.until !== 'closed')) return false;
  if (closing.hook === 'due') {
    closing.hook = 'running';
    addJob(h, 'onClose', { reason: closing.reason });
    return false;
  }
  if (h.results.length === 0) addEmptyResult(h, 0, closedEnding(h));
  if (closing.confirm) confirmNextReport(h);
  return true;
}
