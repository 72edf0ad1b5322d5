// How a handle's events reach the log. They ride on the next job, or on a job of their own if none follows, and stay in
// the outbox until a job says that it has written them. Each job takes all that are there, so they keep their order.
import type { Logged, LogRider, WireEvent } from '../protocol/events.ts';
import type { JobName } from '../protocol/jobs.ts';
import { jsonBytes } from '../protocol/text.ts';
import { addJob, hasJob, trace } from './record/access.ts';
import { least } from './record/lists.ts';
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
/** These move the transcript's position, and write it themselves. */
const MOVERS = ['model', 'save', 'partial'] as const;
/** While the log fails, the record must still fit in a payload. */
const KEPT_BYTES = 512 * KiB;
const RETRY_MS = { first: 500, longest: 300_000 };
/** Half a minute's worth, unless a save has waited for longer than that already. */
const FAILURES_BEFORE_CLOSE = { usual: 7, afterSave: 2 };

/** It may wait for long on another task queue. */
const roomOf = (job: Job): number | undefined => (job.name === 'tool' && job.input.taskQueue ? 0 : ROOM[job.name]);

function thatFit({ log }: HandleRecord, room: number): WireEvent[] {
  let bytes = 0;
  const over = log.outbox.findIndex((event) => (bytes += jsonBytes(event)) > room);
  return log.outbox.slice(0, over < 0 ? Infinity : over);
}

const allFit = (h: HandleRecord, room: number): boolean => thatFit(h, room).length === h.log.outbox.length;

/** What it would write has to come after events that it has no room for. A log that fails holds nothing up. */
export function waitsForLog(h: HandleRecord, job: Job): boolean {
  const room = roomOf(job);
  if (job.started || job.name === 'log' || room === undefined) return false;
  return h.log.failures === 0 && hasJob(h, 'log') && !allFit(h, room);
}

/** Notes on the job how many events it takes. */
export function riderOf(h: HandleRecord, job: Job): LogRider | undefined {
  const room = roomOf(job);
  if (room === undefined) return undefined;
  const { log } = h;
  const events = job.name === 'log' ? log.outbox.slice(0, Math.max(1, thatFit(h, room).length)) : thatFit(h, room);
  job.carries = log.written + events.length;
  const position = job.name === 'log' && !hasJob(h, ...MOVERS) && h.agent ? positionOf(h) : undefined;
  return { job: job.id, turn: log.turn, steers: log.steers, ...(events.length > 0 && { events }), position };
}

function giveUpFrom(h: HandleRecord, index: number): void {
  const { length } = h.log.outbox.splice(index);
  if (length > 0) trace(h, `gave up ${length} events that it could not write`);
}

/** `outcome` is null if the job failed. */
export function hearCarrier(h: HandleRecord, job: Job, outcome: Logged | null, error: string): void {
  const { log } = h;
  if (job.carries === undefined) return;
  const hasPosition = job.name !== 'tool' && job.name !== 'review';
  if (outcome?.isLogged) {
    if (hasPosition && job.id > (log.staleThrough ?? Infinity)) delete log.staleThrough;
    log.written += log.outbox.splice(0, Math.max(0, job.carries - log.written)).length;
    Object.assign(log, { failures: 0, retryAt: undefined });
    return;
  }
  if (hasPosition) log.staleThrough = h.counters.job;
  if (job.name !== 'log') return;
  if (log.failures === 0) trace(h, `could not write its events: ${error}`);
  log.retryAt = h.now + Math.min(RETRY_MS.first * 2 ** log.failures++, RETRY_MS.longest);
  giveUpFrom(h, thatFit(h, KEPT_BYTES).length);
}

export function advanceLog(h: HandleRecord): void {
  noteRequests(h);
  const { log } = h;
  const isPositionDue = log.staleThrough !== undefined && !hasJob(h, ...MOVERS);
  if ((log.outbox.length === 0 && !isPositionDue) || hasJob(h, 'log')) return;
  if (h.closing && log.failures >= FAILURES_BEFORE_CLOSE[h.storeFault ? 'afterSave' : 'usual']) {
    giveUpFrom(h, 0);
    return void Object.assign(log, { retryAt: undefined, staleThrough: undefined });
  }
  const leastRoom = least(h.jobs.filter(({ started }) => !started).map(roomOf));
  const isCarried =
    leastRoom !== null
      ? allFit(h, leastRoom)
      : h.jobs.some(({ carries }) => carries === log.written + log.outbox.length);
  if ((isCarried && !isPositionDue) || h.now < (log.retryAt ?? 0)) return;
  delete log.retryAt;
  addJob(h, 'log', null);
}
