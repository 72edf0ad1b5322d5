// Where the store keeps how callers' tasks and asks ended: under each key, and if one is done, under its name too.
import { createHash } from 'node:crypto';
import type { Settled, Settlement } from '../workflows/protocol/commissions.ts';
import type { TreeStore } from './tree-store.ts';

export const digestOf = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 24);
export const idOfKey = (handle: string, key: string): string => `${handle}~key:${digestOf(key)}`;
export const idOfMemo = (handle: string, memo: string): string => `${handle}~name:${memo}`;
/** Apart, since a key that was refused is judged afresh. */
export const refusalOf = (id: string): string => `${id}:refused`;
/** Marks a key that was refused and later taken. The store keeps every entry, the refusal too. */
export const retakeOf = (id: string): string => `${id}:retaken`;

/** Those of the keys that are settled. */
export async function readSettled(store: TreeStore, handle: string, keys: string[]): Promise<Settled[]> {
  const asked = keys.map((key) => ({ key, id: idOfKey(handle, key) }));
  const known = await store.findAll<Settlement>(asked.flatMap(({ id }) => [id, refusalOf(id), retakeOf(id)]));
  return asked.flatMap(({ key, id }) => {
    const settlement = known.get(id) ?? (known.has(retakeOf(id)) ? undefined : known.get(refusalOf(id)));
    return settlement ? { key, ...settlement } : [];
  });
}
