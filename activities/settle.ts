// The store's memory of callers' tasks and asks: each under its key, and one that is done under its name too.
import { createHash } from 'node:crypto';
import type { Arrival, Settled, SettleJob, Settlement, SettleOutcome } from '../workflows/protocol/commissions.ts';
import type { Scope } from '../workflows/protocol/jobs.ts';
import { INLINE } from '../workflows/protocol/limits.ts';
import { jsonBytes } from '../workflows/protocol/text.ts';
import { type Host, unknownAgent } from './host.ts';
import type { TreeStore } from './tree-store.ts';

const ERRAND_BYTES = 1024 * 1024;

const digestOf = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 24);
const idOfKey = (handle: string, key: string): string => `${handle}~key:${digestOf(key)}`;
const idOfMemo = (handle: string, memo: string): string => `${handle}~name:${memo}`;
/** Apart, since a key that was refused is judged afresh. */
const refusalOf = (id: string): string => `${id}:refused`;
/** Marks a key that was refused and later taken. The store keeps every entry, the refusal too. */
const retakeOf = (id: string): string => `${id}:retaken`;

function memoOf(arrival: Arrival): string | undefined {
  if ('task' in arrival)
    return arrival.task.name && digestOf([arrival.task.name, arrival.task.agent, arrival.task.prompt]);
  const { name, prompt, kind, url, data } = arrival.ask;
  return name && digestOf({ name, prompt, kind, url, data });
}

export async function runSettle(host: Host, scope: Scope, job: SettleJob): Promise<SettleOutcome> {
  const store = host.conversations.storeOf(scope);
  const { handle } = scope;
  for (const { keys, memo, settlement } of job.store) {
    const ids = [...(memo ? [idOfMemo(handle, memo)] : []), ...keys.map((key) => idOfKey(handle, key))];
    await Promise.all(ids.map((id) => store.put('refused' in settlement ? refusalOf(id) : id, settlement)));
  }

  const asked = job.lookUp.map((arrival) => ({ arrival, id: idOfKey(handle, arrival.key), memo: memoOf(arrival) }));
  const known = await store.findAll<Settlement>(
    asked.flatMap(({ id, memo }) => [id, refusalOf(id), ...(memo ? [idOfMemo(handle, memo)] : [])]),
  );
  const specs = new Set<SettleOutcome['specs'][number]>();
  const found = asked.map(async ({ arrival, id, memo }) => {
    const settlement = known.get(id) ?? (memo && known.get(idOfMemo(handle, memo)));
    if (settlement) return { settlement: await store.put(id, settlement) };
    if ('ask' in arrival) return { memo };
    const spec = host.definitions.get(arrival.task.agent)?.spec;
    const refused = spec ? undefined : ({ ok: false, error: unknownAgent(host, arrival.task.agent) } as const);
    if (refused) return { settlement: await store.put(refusalOf(id), { refused }) };
    if (spec) specs.add(spec);
    if (known.has(refusalOf(id))) await store.put(retakeOf(id), true);
    await store.putIfLong(arrival.task.prompt, arrival.entry, INLINE.previewBytes);
    return { memo };
  });
  return { found: await Promise.all(found), specs: [...specs] };
}

/** Those of the keys that are settled, or as many of them as fit in a payload. */
export async function readSettled(store: TreeStore, handle: string, keys: string[]): Promise<Settled[]> {
  const asked = keys.map((key) => ({ key, id: idOfKey(handle, key) }));
  const known = await store.findAll<Settlement>(asked.flatMap(({ id }) => [id, refusalOf(id), retakeOf(id)]));
  let bytes = 0;
  return asked
    .flatMap(({ key, id }) => {
      const settlement = known.get(id) ?? (known.has(retakeOf(id)) ? undefined : known.get(refusalOf(id)));
      return settlement ? { key, ...settlement } : [];
    })
    .filter((settled) => (bytes += jsonBytes(settled)) <= ERRAND_BYTES);
}
