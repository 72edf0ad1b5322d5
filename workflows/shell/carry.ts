// The record's way from one run to the next, as an input of continue-as-new.
import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate';
import { type AnyRecord, migrate } from '../core/migrate.ts';
import type { HandleRecord } from '../core/record/record.ts';
import { ENGINE, NOT_READY } from '../protocol/engine.ts';
import { jsonBytes } from '../protocol/text.ts';

/** A larger input would stick the workflow. */
const MAX_BYTES = 1.9 * 1024 * 1024;

/** A verb that only a later engine can read. */
export interface DeferredVerb {
  verb: string;
  input: unknown;
}

export type Carried =
  | AnyRecord
  /** Base64, since a user's payload converter may know nothing but JSON. */
  | { version: `${number}+deflate`; base64: string }
  /** The version starts with the engine's number, and has `+verbs` after it if there are any. */
  | { version: string; record: Carried; verbs: DeferredVerb[] };

export function fits(input: unknown): boolean {
  return jsonBytes(input) <= MAX_BYTES;
}

/** A record that does not fit is mostly a thousand calls or children, which differ in little. */
export function deflated(h: HandleRecord): Carried {
  const bytes = deflateSync(strToU8(JSON.stringify(h)), { level: 3 });
  return { version: `${ENGINE}+deflate`, base64: btoa(strFromU8(bytes, true)) };
}

export function withVerbs(record: Carried, verbs: DeferredVerb[]): Carried {
  return { version: `${ENGINE}${verbs.length ? '+verbs' : ''}${NOT_READY}`, record, verbs };
}

/** The earliest engine that can go on from it. Deferred verbs need a later one than that which deferred them. */
export function engineFor({ version }: Carried): number {
  return parseInt(`${version}`) + (`${version}`.includes('+verbs') ? 1 : 0);
}

export function recordOf(carried: Carried): HandleRecord {
  // A plain error fails only the workflow task, so the handle waits unharmed for a worker that is new enough.
  if (!(engineFor(carried) <= ENGINE)) {
    throw new Error(`This handle's record has version ${carried.version}; upgrade Coppice`);
  }
  if (typeof carried.version === 'number') return migrate(carried);
  if ('record' in carried) return recordOf(carried.record);
  return recordOf(JSON.parse(strFromU8(inflateSync(strToU8(atob(carried.base64), true)))) as Carried);
}
