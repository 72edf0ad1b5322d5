// The client's own use of the workers' store.
import type { EventStore } from '../../store/events.ts';
import { isPassing } from '../../store/faults.ts';
import type { Store, StoreScope } from '../../store/store.ts';
import { scopeOf, TreeStore } from '../../transcripts/tree-store.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import { CoppiceError, refusal } from '../errors.ts';
import { backOff, type Task } from '../transport/async.ts';
import { deadlines } from '../transport/deadlines.ts';
import { causeNamed } from '../transport/faults.ts';
import type { Link } from '../transport/link.ts';
import type { Source } from './errands.ts';

export const HOW_TO_OPEN = "`store: await openStore(location)`, with openStore from 'coppice/store'";

export function requireStore({ store }: Link, what: string): Store {
  if (store) return store;
  throw refusal({ error: `${what}: this client has no store. Give it the option ${HOW_TO_OPEN}` });
}

export function treeStoreOf(source: Source): TreeStore {
  return new TreeStore(requireStore(source.link, 'read'), scopeOf(source.link.namespace, source));
}

/** Sits out a fault that passes soon, or with `isPatient`, however long it takes. */
export function useStore<T>(
  link: Link,
  use: (store: Store) => Promise<T>,
  { tree, signal, isPatient }: { tree?: string; signal?: AbortSignal; isPatient?: boolean },
): Promise<T> {
  const store = requireStore(link, 'read');
  const giveUpAt = isPatient ? Infinity : Date.now() + deadlines.answerMs;
  const tries: Task<T> = async (inner) => {
    for (const pause = backOff(50, 1_000); ; await pause(inner)) {
      try {
        return await use(store);
      } catch (cause) {
        if (isPassing(cause) && Date.now() < giveUpAt) continue;
        const subject = tree === undefined ? '' : ` for the tree "${tree}"`;
        throw new CoppiceError('failed', `The store failed${subject}: ${messageOf(cause)}`, { cause });
      }
    }
  };
  return link.race([tries], signal);
}

/** Uses a tree's part of the store. */
export function fromStore<T>(source: Source, use: (store: TreeStore) => Promise<T>): Promise<T> {
  const store = treeStoreOf(source);
  return useStore(source.link, () => use(store), source);
}

/** Uses a tree's part of the event log. Gives undefined if the client has no store, or that has no log. */
export async function fromLog<T>(
  source: Source,
  use: (log: EventStore, scope: StoreScope) => Promise<T>,
): Promise<T | undefined> {
  const { link } = source;
  if (!link.store) return undefined;
  return useStore(link, ({ events }) => use(events, scopeOf(link.namespace, source)), source).catch(
    (error: unknown) => {
      if (!causeNamed(error, 'NoEventLog')) throw error;
      return undefined;
    },
  );
}
