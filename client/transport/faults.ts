// Sorts the errors that Temporal's client throws.
import { isGrpcServiceError } from '@temporalio/client';
import { FAILURE } from '../../workflows/protocol/names.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import { CoppiceError } from '../errors.ts';

export const GRPC = {
  cancelled: 1,
  unknown: 2,
  deadlineExceeded: 4,
  notFound: 5,
  resourceExhausted: 8,
  aborted: 10,
  unimplemented: 12,
  unavailable: 14,
} as const;
const PASSING: unknown[] = [
  GRPC.unknown,
  GRPC.cancelled,
  GRPC.deadlineExceeded,
  GRPC.resourceExhausted,
  GRPC.aborted,
  GRPC.unavailable,
];
const PASSING_TEXT =
  /workflow is closing|no poller seen|task in failed state|unexpected workflow task failure|task is not scheduled|not ready|query.*(cleared|retry)|failed to connect|RST_STREAM/i;
/** A try that finds too many Updates in flight aborts those, so trying again would starve every caller. */
const CROWDED_TEXT = /in-flight updates|update was aborted/i;

function causesOf(error: unknown): Error[] {
  return error && typeof error === 'object' ? [error as Error, ...causesOf((error as Error).cause)] : [];
}

export function grpcCodeOf(error: unknown): number | undefined {
  return causesOf(error).find(isGrpcServiceError)?.code;
}

/** By name, because the caller's client may come from another copy of the SDK. */
export function causeNamed<T extends Error>(error: unknown, name: string): T | undefined {
  return causesOf(error).find((cause) => cause.name === name) as T | undefined;
}

/** `type` is that of an ApplicationFailure. */
export function hasFailure(error: unknown, type: string): boolean {
  return causesOf(error).some((cause) => 'type' in cause && cause.type === type);
}

export function rootMessageOf(error: unknown): string {
  return messageOf(causesOf(error).at(-1) ?? error);
}

/** A handle that is about to move to a later engine keeps a signal for it, but cannot keep an Update. */
export function ifSignalNeeded(error: unknown): null {
  if (CROWDED_TEXT.test(rootMessageOf(error)) || hasFailure(error, FAILURE.moving)) return null;
  throw error;
}

export function isPassing(error: unknown): boolean {
  return PASSING.includes(grpcCodeOf(error)) || PASSING_TEXT.test(rootMessageOf(error));
}

export function noServer(address: string | undefined, cause?: unknown): CoppiceError {
  const problem = `No Temporal server answers${address ? ` at ${address}` : ''}.`;
  const fix = 'Start one with `coppice dev`, or set TEMPORAL_ADDRESS to the address of yours.';
  return new CoppiceError('noServer', `${problem} ${fix}`, { cause });
}

export function explain(cause: unknown, address: string | undefined, namespace: string): CoppiceError {
  if (cause instanceof CoppiceError) return cause;
  if (causeNamed(cause, 'NamespaceNotFoundError') || /namespace .* not found/i.test(rootMessageOf(cause))) {
    const message = `Temporal has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE to one that it has.`;
    return new CoppiceError('failed', message, { cause });
  }
  if (grpcCodeOf(cause) === GRPC.unavailable) return noServer(address, cause);
  const missing = causeNamed(cause, 'WorkflowNotFoundError') ?? grpcCodeOf(cause) === GRPC.notFound;
  return new CoppiceError(missing ? 'notFound' : 'failed', `Temporal: ${rootMessageOf(cause)}`, { cause });
}
