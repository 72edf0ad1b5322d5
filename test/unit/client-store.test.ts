import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Coppice } from 'coppice/client';
import { openStore, type Store } from 'coppice/store';
import { freePort } from '../../worker/server/ports.ts';

const accounts = [{ id: 'tenant:acme', per: 'month' } as const];
// Ahead of the real clock, as under time skipping.
const at = Date.UTC(2200, 4, 17);
let address: string;
let client: Client;
let store: Store;

beforeEach(async () => {
  address = `127.0.0.1:${await freePort()}`;
  client = new Client({ connection: Connection.lazy({ address }) });
  store = await openStore(':memory:');
});
afterEach(() => Promise.all([client.connection.close(), store.close()]));

test('allowance gives zeros, then what is reserved, then what was used in the period of the last call', async () => {
  const read = () => new Coppice({ client, store }).allowance('tenant:acme');
  const since = '2200-05-01T00:00:00.000Z';
  expect(await read()).toStrictEqual({ usd: 0, tokens: 0, requests: 0, since: null });
  await store.allowances.hold({ id: 'a', accounts, at, lapsesAt: at + 1 }, () => ({
    nanoUsd: 3e9,
    tokens: 90,
    requests: 1,
  }));
  expect(await read()).toStrictEqual({
    usd: 0,
    tokens: 0,
    requests: 0,
    since,
    reserved: { usd: 3, tokens: 90, requests: 1 },
  });
  await store.allowances.settle('a', { nanoUsd: 1.25e9, tokens: 40, requests: 1 }, at);
  expect(await read()).toStrictEqual({ usd: 1.25, tokens: 40, requests: 1, since });
});

test('a closed client leaves its store open, and a closed store is named', async () => {
  const coppice = new Coppice({ client, store });
  await coppice.close();
  await expect(coppice.allowance('a')).rejects.toThrow('client has been closed');
  const next = new Coppice({ client, store });
  expect(await next.allowance('a')).toMatchObject({ usd: 0 });
  await store.close();
  await expect(next.allowance('a')).rejects.toMatchObject({
    code: 'failed',
    message: expect.stringMatching(/store is closed/),
  });
});

test('a missing store, one that is not open and a bad id are refused by name', async () => {
  const refused = (cause: RegExp) => ({ code: 'refused', message: expect.stringMatching(cause) });
  await expect(new Coppice({ client }).allowance('a')).rejects.toMatchObject(
    refused(/no store.*store: await openStore/),
  );
  for (const bad of ['store.db', null, Promise.resolve(store)] as any[]) {
    expect(() => new Coppice({ client, store: bad })).toThrow('store: expected an open store');
    await expect(Coppice.connect({ address, store: bad })).rejects.toMatchObject(refused(/expected an open store/));
  }
  for (const id of ['', 7, undefined] as any[]) {
    await expect(new Coppice({ client, store }).allowance(id)).rejects.toMatchObject(refused(/allowance's id/));
  }
  await expect(openStore(undefined as any)).rejects.toThrow('must be a file path');
});

test('no database driver is loaded until a store is opened', async () => {
  const script = `
    import { createRequire } from 'node:module';
    const { cache } = createRequire(process.cwd() + '/');
    const drivers = () => ['libsql', 'pg'].filter((name) => Object.keys(cache).some((file) => file.includes('node_modules/' + name + '/')));
    await import('coppice/client');
    const { openStore } = await import('coppice/store');
    const before = drivers();
    await openStore(':memory:');
    console.log(JSON.stringify([before, drivers()]));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script]);
  expect(JSON.parse(stdout)).toEqual([[], ['libsql']]);
});
