// The client's own use of the workers' store.
import { isPassing } from '../../store/faults.ts';
import type { Store } from '../../store/store.ts';
import { scopeOf, TreeStore } from '../../transcripts/tree-store.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import { CoppiceError, refusal } from '../errors.ts';
import { backOff, type Task } from '../transport/async.ts';
import { deadlines } from '../transport/deadlines.ts';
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

/** Uses a tree's part of the store, and sits out a fault that passes soon. */
export function fromStore<T>(source: Source, use: (store: TreeStore) => Promise<T>): Promise<T> {
  const { link, tree } = source;
  const store = treeStoreOf(source);
  const giveUpAt = Date.now() + deadlines.answerMs;
  const tries: Task<T> = async (signal) => {
    for (const pause = backOff(50, 1_000); ; await pause(signal)) {
      try {
        return await use(store);
      } catch (cause) {
        if (isPassing(cause) && Date.now() < giveUpAt) continue;
        throw new CoppiceError('failed', `The store failed for the tree "${tree}": ${messageOf(cause)}`, {
          cause,
        });
      }
    }
  };
  return link.race([tries], source.signal);
}
