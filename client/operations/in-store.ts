// Finds a handle in the store, which takes a word from Temporal's server and none from a worker.
import { eventsIn, type StoredEvent } from '../../transcripts/events/rows.ts';
import type { StoredPosition } from '../../workflows/protocol/events.ts';
import { WORKFLOW } from '../../workflows/protocol/names.ts';
import { ifNotFound } from '../errors.ts';
import { firstRunOf } from '../transport/history.ts';
import type { Target } from '../transport/target.ts';
import type { Source } from './errands.ts';
import { fromLog } from './from-store.ts';

/** The run that made the tree that has the id now. Undefined if only a worker can tell. */
export async function storedRunOf(target: Target, signal?: AbortSignal): Promise<string | undefined> {
  if (!target.link.store) return undefined;
  const latest = (): Promise<string | undefined> =>
    fromLog({ ...target, run: '', signal }, (log, { tree }) => log.latestRun(tree));
  const root = await target.link.describe(target.tree, signal).catch(ifNotFound);
  // The store keeps a tree that Temporal has forgotten.
  if (!root) return latest();
  const first = root.type === WORKFLOW.tree ? firstRunOf(root) : undefined;
  // The trees of a cron schedule or of a retry share their first run id.
  return first === root.runId || (first && first === (await latest())) ? first : undefined;
}

/** Undefined if the handle has written none, as one on engine 1 does not. */
export async function storedPositionOf(source: Source): Promise<StoredPosition | undefined> {
  const body = await fromLog(source, (log, scope) => log.position(scope, source.handle));
  return body === undefined ? undefined : (JSON.parse(body) as StoredPosition);
}

/** The `request` events at or below the handle that have not been followed by a `request-closed`. */
export async function openRequestEvents(source: Source): Promise<StoredEvent[]> {
  const rows = (await fromLog(source, (log, scope) => log.open(scope))) ?? [];
  return rows.filter(({ handle }) => `${handle}/`.startsWith(`${source.handle}/`)).flatMap(eventsIn);
}
