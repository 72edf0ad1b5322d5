// Closing goes leaf first: the turn ends, the children close, `onClose` runs, and the last report goes up.
import { addJob, cancelJobs, confirmNextReport, hasHook } from '../record/access.ts';
import type { Closing, HandleRecord } from '../record/record.ts';
import { CLOSED } from '../turn/calls.ts';
import { addEmptyResult } from '../turn/results.ts';

/** `by` is when running turns are aborted. A second close can only bring it forward. */
export function beginClosing(h: HandleRecord, by: number): Closing {
  h.closing ??= { by, hook: hasHook(h, 'onClose') ? 'due' : 'done', confirm: false };
  h.closing.by = Math.min(h.closing.by, by);
  return h.closing;
}

/** Returns whether the handle has closed. */
export function advanceClosing(h: HandleRecord): boolean {
  const { closing } = h;
  if (h.state === 'closed') return true;
  if (!closing || h.turn || h.children.length > 0 || h.spawns.length > 0) return false;
  cancelJobs(h, (job) => job.name === 'waitFor');
  // An answer's reply has to be in the last report.
  if (h.jobs.length > 0 || h.verbs.some(({ wait }) => wait && wait.until !== 'closed')) return false;
  if (closing.hook === 'due') {
    closing.hook = 'running';
    addJob(h, 'onClose', null);
    return false;
  }
  if (h.results.length === 0) addEmptyResult(h, 0, CLOSED);
  if (closing.confirm) confirmNextReport(h);
  return true;
}
