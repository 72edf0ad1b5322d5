// The workers' store, as a command finds it. No command makes a store file.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFilePath, openStore } from '../store/open.ts';
import type { Store, StoreScope } from '../store/store.ts';
import { storeLocation } from '../worker/store-location.ts';
import { type Definitions, findDefinitions, loadDefinitions } from './definitions.ts';
import { UsageError } from './exit.ts';

/** The workers may reach a database that this machine cannot. */
const PATIENCE_MS = 500;

export async function openExisting(definitions: Definitions | undefined): Promise<Store> {
  const location = storeLocation(definitions?.store);
  // Opening would make an empty store, whose silence would pass for an answer.
  if (location === ':memory:') throw new UsageError('A store in :memory: can be read only by its own worker.');
  if (isFilePath(location) && !existsSync(location)) {
    throw new Error(`There is no store at ${resolve(location)}. Go to your project, or set COPPICE_STORE.`);
  }
  return openStore(location);
}

/** For a command that can do without. */
export async function openIfAtHand(definitions: Definitions | undefined): Promise<Store | undefined> {
  const opening = openExisting(definitions).catch(() => undefined);
  if (isFilePath(storeLocation(definitions?.store))) return opening;
  const store = await Promise.race([opening, sleep(PATIENCE_MS, undefined, { ref: false })]);
  if (!store) opening.then((late) => late?.close()).catch(() => undefined);
  return store;
}

/** For a command that needs neither a server nor a worker. */
export async function withStore<T>(
  options: { file?: string },
  work: (store: Store, definitions: Definitions | undefined) => Promise<T>,
): Promise<T> {
  const file = findDefinitions(options.file);
  const definitions = file ? await loadDefinitions(file) : undefined;
  const store = await openExisting(definitions);
  try {
    return await work(store, definitions);
  } finally {
    await store.close();
  }
}

/** The last tree of that id that has written to this store's log. */
export async function loggedScope(store: Store, namespace: string, id: string): Promise<StoreScope | undefined> {
  const tree = `${namespace}/${id}`;
  const run = await store.events.latestRun(tree);
  return run === undefined ? undefined : { tree, run };
}
