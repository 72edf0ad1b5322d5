// Reads what is too long for history: from the store if the client has it, and otherwise through errands.
import type { ModelMessage } from 'ai';
import { readMessages as readStoredMessages } from '../../transcripts/messages.ts';
import { readSettled as readStoredSettled } from '../../transcripts/settlements.ts';
import { filledRequest, filledResult } from '../../transcripts/whole.ts';
import type { Settled } from '../../workflows/protocol/commissions.ts';
import type { Position } from '../../workflows/protocol/jobs.ts';
import type { WireRequest } from '../../workflows/protocol/messages.ts';
import { FAILURE } from '../../workflows/protocol/names.ts';
import type { WireResult, WireSnapshot } from '../../workflows/protocol/queries.ts';
import type { Request, Result, Snapshot } from '../../workflows/protocol/types.ts';
import { hasFailure, rootMessageOf } from '../transport/faults.ts';
import { readPages, runErrand, type Source } from './errands.ts';
import { fromStore } from './from-store.ts';

function readText(source: Source, ref: string): Promise<string> {
  if (source.link.store) return fromStore(source, (store) => store.text(ref));
  return readPages(source, (offset) => ({ kind: 'text', ref, offset }));
}

/** The messages after the entry `after`, or all of them. */
export async function readMessages(
  source: Source,
  { head, unsaved }: Position,
  after: string | null,
): Promise<ModelMessage[]> {
  if (head === after && unsaved.length === 0) return [];
  if (source.link.store) return fromStore(source, (store) => readStoredMessages(store, { head, unsaved }, after, {}));
  const json = await readPages(source, (offset) => ({ kind: 'messages', head, unsaved, after, offset }));
  return JSON.parse(json) as ModelMessage[];
}

/** Those of the keys that are settled. An errand gives only as many as fit in a payload. */
export async function readSettled(source: Source, keys: string[]): Promise<Settled[]> {
  const { link, handle } = source;
  if (link.store) return fromStore(source, (store) => readStoredSettled(store, handle, keys));
  return (await runErrand(source, { kind: 'settled', handle, keys })).value as Settled[];
}

export function wholeRequest(source: Source, request: WireRequest): Promise<Request> {
  return filledRequest(request, (ref) => readText(source, ref));
}

export function isWhole({ stored, pending }: WireResult): boolean {
  return !stored && !pending?.stored;
}

export function wholeResult(source: Source, result: WireResult): Promise<Result> {
  return filledResult(result, (ref) => readText(source, ref));
}

/** What the store cannot give stays a preview, and the snapshot says so. */
export async function wholeSnapshot(source: Source, snapshot: WireSnapshot): Promise<Snapshot> {
  const { pendingReq, lastResult } = snapshot;
  try {
    return {
      ...snapshot,
      pendingReq: pendingReq && (await wholeRequest(source, pendingReq)),
      lastResult: lastResult && (await wholeResult(source, lastResult)),
    };
  } catch (error) {
    if (!hasFailure(error, FAILURE.missingEntry)) throw error;
    return { ...snapshot, storeFault: rootMessageOf(error) };
  }
}
