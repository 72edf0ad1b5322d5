import { randomUUID } from 'node:crypto';
import { afterEach, expect } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { harness } from './harness.ts';

export const refused = (cause: RegExp) => ({ code: 'refused', message: expect.stringMatching(cause) });

const cleanups: (() => Promise<void>)[] = [];

afterEach(async () => {
  while (cleanups.length) await cleanups.pop()!();
});

/** `coppice` has the store, and `storeless` does not. */
export async function withStore(options) {
  const { coppice: storeless, client, taskQueue, store: location, stopWorker } = await harness(options);
  const store = await openStore(location);
  const coppice = new Coppice({ client, taskQueue, store });
  cleanups.push(() => coppice.close().then(() => store.close()));
  return { coppice, storeless, client, store, location, stopWorker, id: randomUUID() };
}
