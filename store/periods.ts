// When a call counts towards an allowance. All times are milliseconds since 1970.
import type { Period } from './allowances.ts';

export const DAY_MS = 86_400_000;
const MINUTE_MS = 60_000;

/** A provider starts its minute when the request arrives, which is taken to be within this of the hold. */
const ARRIVAL_MS = 5_000;

/** Longest first. */
export const PERIODS: readonly Period[] = ['ever', 'month', 'day', 'minute'];

/** The UTC day or month that holds a time. The other periods never start afresh. */
export function calendarPeriod(per: Period, at: number): { start: number; end: number } | undefined {
  if (per === 'day') {
    const start = Math.floor(at / DAY_MS) * DAY_MS;
    return { start, end: start + DAY_MS };
  }
  if (per !== 'month') return undefined;
  const date = new Date(at);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
}

export function periodStart(per: Period, at: number, firstHoldAt: number): number {
  return calendarPeriod(per, at)?.start ?? (per === 'minute' ? at - MINUTE_MS : firstHoldAt);
}

/** When a call that was held from `at` until `ends` stops counting in a sliding minute. */
export function leavesMinuteAt(at: number, ends: number): number {
  return Math.max(ends, Math.min(ends, at + ARRIVAL_MS) + MINUTE_MS);
}
