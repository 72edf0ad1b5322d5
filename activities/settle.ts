// Stores how callers' tasks and asks ended, and looks up those that have just arrived.
import { digestOf, idOfKey, idOfMemo, refusalOf, retakeOf } from '../transcripts/settlements.ts';
import type { Arrival, SettleJob, Settlement, SettleOutcome } from '../workflows/protocol/commissions.ts';
import type { Scope } from '../workflows/protocol/jobs.ts';
import { INLINE } from '../workflows/protocol/limits.ts';
import { type Host, unknownAgent } from './host.ts';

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
    if (!spec) {
      const refused = { ok: false, error: unknownAgent(host, arrival.task.agent) } as const;
      return { settlement: await store.put(refusalOf(id), { refused }) };
    }
    specs.add(spec);
    if (known.has(refusalOf(id))) await store.put(retakeOf(id), true);
    await store.putIfLong(arrival.task.prompt, arrival.entry, INLINE.previewBytes);
    return { memo };
  });
  return { found: await Promise.all(found), specs: [...specs] };
}
