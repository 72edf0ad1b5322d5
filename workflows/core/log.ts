// How a handle's events reach the log. They ride on the next job, or on a job of their own if none follows, and stay in
// the outbox until a job says that it has written them. Each job takes all that are there, so they keep their order.
import type { Logged, LogRider, WireEvent } from '../protocol/events.ts';
import type { JobName } from '../protocol/jobs.ts';
import { jsonBytes } from '../protocol/text.ts';
import { addJob, hasJob, trace } from './record/access.ts';
import type { HandleRecord, Job } from './record/record.ts';
import { noteRequests } from './requests/noting.ts';
import { positionOf } from './turn/transcript.ts';

const KiB = 1024;
/** How much each job that writes to the log may carry. One with less room waits until the outbox has shrunk. */
const ROOM: Partial<Record<JobName, number>> = {
  log: 256 * KiB,
  model: 64 * KiB,
  save: 64 * KiB,
  // A thousand of these can start at once.
  tool: 2 * KiB,
  review: 2 * KiB,
  partial: 0,
};
/** While the log fails, the record must still fit in a payload. */
const KEPT_BYTES = 512 * KiB;
const RETRY_MS = { first: 500, longest: 300_000 };
/** Half a minute of pauses, beside the tries themselves. */
const FAILURES_BEFORE_CLOSE = 7;

/** It may wait for long on another task queue. */
const roomOf = (job: Job): number | undefined => (job.name === 'tool' && job.input.taskQueue ? 0 : ROOM[job.name]);

function thatFit({ log }: HandleRecord, room: number): WireEvent[] {
  let bytes = 0;
  const over = log.outbox.findIndex((event) => (bytes += jsonBytes(event)) > room);
  return log.outbox.slice(0, over < 0 ? Infinity : over);
}

const takesAll = (h: HandleRecord, job: Job): boolean => thatFit(h, roomOf(job) ?? 0).length === h.log.outbox.length;

/** What it would write has to come after events that it has no room for. A log that fails holds nothing up. */
export function waitsForLog(h: HandleRecord, job: Job): boolean {
  if (job.started || job.name === 'log' || roomOf(job) === undefined) return false;
  return h.log.failures === 0 && hasJob(h, 'log') && !takesAll(h, job);
}

/** Notes on the job how many events it takes. */
export function riderOf(h: HandleRecord, job: Job): LogRider | undefined {
  const room = roomOf(job);
  if (room === undefined) return undefined;
  const { log } = h;
  const events = job.name === 'log' ? log.outbox.slice(0, Math.max(1, thatFit(h, room).length)) : thatFit(h, room);
  job.carries = log.written + events.length;
  // Those jobs write the position themselves, and move it.
  const position = job.name === 'log' && !hasJob(h, 'model', 'save', 'partial') && h.agent ? positionOf(h) : undefined;
  if (job.name === 'log') delete log.isPositionDue;
  return { job: job.id, turn: log.turn, steers: log.steers, ...(events.length > 0 && { events }), position };
}

/** `outcome` is null if the job failed. */
export function hearCarrier(h: HandleRecord, job: Job, outcome: Logged | null, error: string): void {
  const { log } = h;
  if (job.carries === undefined) return;
  if (outcome?.isLogged) {
    log.written += log.outbox.splice(0, Math.max(0, job.carries - log.written)).length;
    Object.assign(log, { failures: 0, retryAt: undefined });
    return;
  }
  if (job.name !== 'tool' && job.name !== 'review') log.isPositionDue = true;
  if (job.name !== 'log') return;
  if (log.failures === 0) trace(h, `could not write its events: ${error}`);
  log.retryAt = h.now + Math.min(RETRY_MS.first * 2 ** log.failures++, RETRY_MS.longest);
  const dropped = log.outbox.splice(thatFit(h, KEPT_BYTES).length).length;
  if (dropped > 0) trace(h, `gave up ${dropped} events that it could not write`);
}

export function advanceLog(h: HandleRecord): void {
  noteRequests(h);
  const { log } = h;
  if ((log.outbox.length === 0 && !log.isPositionDue) || hasJob(h, 'log')) return;
  if (h.closing && log.failures >= FAILURES_BEFORE_CLOSE) {
    log.written += log.outbox.splice(0).length;
    return void Object.assign(log, { retryAt: undefined, isPositionDue: undefined });
  }
  const waiting = h.jobs.filter((job) => !job.started && roomOf(job) !== undefined);
  const isCarried =
    waiting.length > 0
      ? takesAll(
          h,
          waiting.reduce((a, b) => ((roomOf(b) ?? 0) < (roomOf(a) ?? 0) ? b : a)),
        )
      : h.jobs.some(({ carries }) => carries === log.written + log.outbox.length);
  if (isCarried || h.now < (log.retryAt ?? 0)) return;
  delete log.retryAt;
  addJob(h, 'log', null);
}
