import type { Parsed, Refused } from '../workflows/protocol/verbs.ts';

export type ErrorCode = 'refused' | 'notFound' | 'noServer' | 'noWorker' | 'failed';

/** All that the client throws, apart from the reason of an aborted signal. */
export class CoppiceError extends Error {
  override readonly name = 'CoppiceError';
  readonly code: ErrorCode;
  /** The budget field or stated limit behind a refusal. */
  readonly limit?: string;

  constructor(code: ErrorCode, message: string, { limit, ...options }: { limit?: string; cause?: unknown } = {}) {
    super(message, options);
    this.code = code;
    this.limit = limit;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is CoppiceError {
  return error instanceof CoppiceError && codes.includes(error.code);
}

export function refusal({ error, limit }: Omit<Refused, 'ok'>): CoppiceError {
  return new CoppiceError('refused', error, { limit });
}

export function accepted<T>(parsed: Parsed<T>): T {
  if (!parsed.ok) throw refusal(parsed);
  return parsed.value;
}

/** For `catch`: turns `notFound` into null. */
export function ifNotFound(error: unknown): null {
  if (hasCode(error, 'notFound')) return null;
  throw error;
}
