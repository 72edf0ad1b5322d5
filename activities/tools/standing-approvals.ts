// Approvals that were given with `always`. They are in the store, since they hold for every handle of a tree.
import { digestOf } from '../../transcripts/settlements.ts';
import type { TreeStore } from '../../transcripts/tree-store.ts';
import type { Answer } from '../../workflows/protocol/types.ts';

interface NamedTool {
  name: string;
  description?: unknown;
}

/** Two agents can have different tools of one name, and an approval of one must not let the other run. */
const idOf = ({ name, description }: NamedTool): string => `~always:${digestOf([name, String(description)])}`;

/** What was said about the one call, its `data` and `input`, is not kept. */
export async function keepStanding(store: TreeStore, tool: NamedTool, { id, by }: Answer): Promise<void> {
  await store.put<Answer>(idOf(tool), { id, ok: true, by, always: true });
}

export function findStanding(store: TreeStore, tool: NamedTool): Promise<Answer | undefined> {
  return store.find<Answer>(idOf(tool));
}
