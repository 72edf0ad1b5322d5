// The record's way from one run to the next, as the input of continue-as-new.
import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate';
import { type Handle, RECORD_VERSION } from './core/record.ts';
import { jsonBytes } from './protocol/text.ts';

/** A larger input would stick the workflow. */
const MAX_BYTES = 1.9 * 1024 * 1024;
const DEFLATED = `${RECORD_VERSION}+deflate`;

/** Base64, since a user's payload converter may know nothing but JSON. */
interface Deflated {
  version: typeof DEFLATED;
  base64: string;
}

export type Carried = Handle | Deflated;

/** A verb that only a later engine can read. */
export interface DeferredVerb {
  verb: string;
  input: unknown;
}

export interface WithVerbs {
  version: `${number}+verbs`;
  record: Carried;
  verbs: DeferredVerb[];
}

/** The version is one that this engine refuses, so that a worker with no later engine cannot drop the verbs. */
export function withVerbs(record: Carried, verbs: DeferredVerb[]): Carried | WithVerbs {
  return verbs.length === 0 ? record : { version: `${RECORD_VERSION}+verbs`, record, verbs };
}

export function fits(carried: Carried | WithVerbs): boolean {
  return jsonBytes(carried) <= MAX_BYTES;
}

/** A record that does not fit is mostly a thousand calls or children, which differ in little. */
export function deflated(h: Handle): Deflated {
  const bytes = deflateSync(strToU8(JSON.stringify(h)), { level: 3 });
  return { version: DEFLATED, base64: btoa(strFromU8(bytes, true)) };
}

export function recordOf(carried: Carried): Handle {
  if (carried.version === RECORD_VERSION) return carried;
  if (carried.version === DEFLATED)
    return JSON.parse(strFromU8(inflateSync(strToU8(atob(carried.base64), true)))) as Handle;
  // A plain error fails only the workflow task, so the handle waits unharmed for a worker that is new enough.
  throw new Error(`This handle's record has version ${(carried as Deflated).version}; upgrade Coppice`);
}
