// Shows an allowance. It reads the workers' store, and needs neither a server nor a worker.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { readAllowance } from '../../client/operations/allowance.ts';
import { isFilePath, openStore } from '../../store/open.ts';
import { storeLocation } from '../../worker/store-location.ts';
import type { CommonOptions } from '../context.ts';
import { findDefinitions, loadDefinitions } from '../definitions.ts';
import { EXIT, UsageError } from '../exit.ts';
import { allowanceText } from '../render.ts';
import { print } from '../screen.ts';

export async function allowance(id: string, options: CommonOptions): Promise<number> {
  if (!id) throw new UsageError("The allowance's id is empty.");
  const file = findDefinitions(options.file);
  const location = storeLocation(file && (await loadDefinitions(file)).store);
  // Opening would make an empty store, whose zeros would pass for an answer.
  if (location === ':memory:') throw new UsageError('A store in :memory: can be read only by its own worker.');
  if (isFilePath(location) && !existsSync(location)) {
    throw new Error(`There is no store at ${resolve(location)}. Go to your project, or set COPPICE_STORE.`);
  }
  const store = await openStore(location);
  try {
    const usage = await readAllowance(store, id);
    print(options, usage, () => allowanceText(id, usage));
    return EXIT.done;
  } finally {
    await store.close();
  }
}
