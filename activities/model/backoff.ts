export const DEFAULT_RETRIES = 4;

/** About a second, doubling up to a minute. */
export function backoffMs(failures: number): number {
  return Math.round(Math.min(1000 * 2 ** failures, 60_000) * (0.75 + Math.random() / 4));
}
