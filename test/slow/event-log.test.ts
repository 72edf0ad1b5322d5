// The log in each database, written by several connections and read through the client. No tree runs here.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Client } from '@temporalio/client';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { foldDeltas, rowOf } from '../../transcripts/events/rows.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import { times } from '../support/agents.ts';
import { until } from '../support/harness.ts';
import { createDatabase, sql, startPostgres } from '../support/servers.ts';
import { refused } from '../support/with-store.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-log-'));
const cleanups = [];
let postgres;

beforeAll(async () => void (postgres = await startPostgres()), 300_000);
afterEach(async () => {
  while (cleanups.length) await cleanups.pop()();
});
afterAll(async () => {
  await postgres?.stop();
  rmSync(dir, { recursive: true });
});

async function newDatabase() {
  const { url, stop } = await createDatabase(postgres.url);
  cleanups.push(stop);
  return url;
}

async function open(location) {
  const store = await openStore(location);
  // Events are read without a word to the server, so the connection is never made.
  const coppice = new Coppice({ client: new Client(), store });
  cleanups.push(() => coppice.close().then(() => store.close()));
  return { store, log: store.events, coppice };
}

const scope = { tree: 'default/t', run: 'run' };
const row = (key, event, more = {}) => rowOf(scope, { key, at: 1, handle: 'root/a.1', turn: 1, ...event, ...more });
const delta = (attempt, number, text, more = {}) =>
  row(EVENT_KEY.deltas(attempt) + number, { type: 'text-delta', text, unless: EVENT_KEY.attemptEnd(attempt) }, more);
const retry = (key, more = {}) => row(key, { type: 'retry', cause: key, until: 1 }, more);

async function all(events) {
  const found = [];
  for await (const event of events) found.push(event);
  return found;
}
const said = (events) => events.map((event) => event.text ?? event.cause);

describe.each([
  { name: 'SQLite', create: () => join(dir, `${randomUUID()}.db`) },
  { name: 'PostgreSQL', create: newDatabase },
])('the log on $name', ({ create }) => {
  test('takes a key once, and no delta after its attempt has ended', async () => {
    const { log, coppice } = await open(await create());
    const odd = `'"\\ \u0000 \ud83d $1 ?`;
    await log.append([retry('one'), retry('one'), delta('x', 1, odd), retry(EVENT_KEY.attemptEnd('x'))], []);
    await log.append([retry('one'), delta('x', 2, 'late'), retry('two')], []);
    expect(said(await all(coppice.tree('t').events({ follow: false })))).toEqual(['one', odd, 'x end', 'two']);
  });

  test('shows a handle itself and those below, and the namespace all that lasts', async () => {
    const { log, coppice } = await open(await create());
    const handles = ['root', 'root/a.1', 'root/a.1/b.1', 'root/a.10'];
    await log.append([...handles.map((handle) => retry(handle, { handle })), delta('x', 1, 'live')], []);
    await log.append([{ ...retry('other tree'), tree: 'default/t2' }], []);
    await log.append([{ ...retry('other namespace'), tree: 'default2/t' }], []);
    const once = { follow: false };
    const ofHandle = await all(coppice.tree('t').handle('root/a.1').events(once));
    expect(said(ofHandle)).toEqual(['root/a.1', 'root/a.1/b.1', 'live']);
    expect(said(await all(coppice.tree('t').events(once)))).toEqual([...handles, 'live']);
    const ofAll = await all(coppice.events(once));
    expect(said(ofAll)).toEqual([...handles, 'other tree']);
    expect(ofAll.at(-1).tree).toBe('t2');
    expect(await all(coppice.events({ ...once, after: 'now' }))).toEqual([]);
  });

  test('folds deltas into few rows, and a reader goes on from any cursor that it had before', async () => {
    const { log, coppice } = await open(await create());
    const read = async (after) => said(await all(coppice.tree('t').events({ after, follow: false }))).join('');
    // Two replies at once, with more lasting rows between them than a page holds.
    const rows = times(150, (n) => [
      delta('x', n, `x${n} `),
      delta('y', n, `y${n} `, { handle: 'root/a.2' }),
      retry(`r${n} `),
    ]).flat();
    await log.append(rows, []);
    const before = await all(coppice.tree('t').events({ follow: false }));
    await Promise.all(['x', 'y', 'x'].map((attempt) => foldDeltas(log, scope, attempt)));

    expect(await log.under(scope, 'x/')).toHaveLength(1);
    expect(await all(coppice.tree('t').events({ follow: false }))).toEqual(before);
    for (const index of [0, 1, 2, 99, 100, 301, 447, 448, 449])
      expect(await read(before[index].cursor)).toBe(said(before.slice(index + 1)).join(''));
  });

  test('gives readers that keep dropping every event once and in one order, while several connections write and fold', async () => {
    const location = await create();
    const [reader, ...writers] = await Promise.all(times(5, () => open(location)));
    const [REPLIES, WORDS] = [12, 10];
    const writing = writers.map(async ({ log }, writer) => {
      for (let reply = 0; reply < REPLIES; reply++) {
        const [attempt, handle] = [`${writer}-${reply}`, `root/a.${writer + 1}`];
        for (let word = 0; word < WORDS; word++)
          await log.append([delta(attempt, word, `${attempt}.${word} `, { handle })], []);
        await log.append([retry(`${attempt}.end `, { handle })], []);
        await foldDeltas(log, scope, attempt);
      }
    });
    const total = writers.length * REPLIES * (WORDS + 1);
    const reading = [1, 2, 7, 1000].map(async (stay) => {
      const words = [];
      for (let after; words.length < total;) {
        let left = stay;
        for await (const event of reader.coppice.tree('t').events({ after, signal: AbortSignal.timeout(60_000) })) {
          words.push(...said([event])[0].trim().split(' '));
          after = event.cursor;
          if (--left === 0 || words.length >= total) break;
        }
      }
      return words;
    });
    await Promise.all(writing);
    const inTheEnd = said(await all(reader.coppice.tree('t').events({ follow: false })));
    const words = inTheEnd.join('').trim().split(' ');
    expect(new Set(words).size).toBe(total);
    for (const seen of await Promise.all(reading)) expect(seen).toEqual(words);
  });

  test('keeps the newest position, lists open requests, and forgets an erased tree without reusing its numbers', async () => {
    const { store, log, coppice } = await open(await create());
    const position = (version) => ({ ...scope, handle: 'root/a.1', version, body: `${version}` });
    const request = (id) => row(EVENT_KEY.request(id), { type: 'request', request: { id } });
    await log.append([request('1'), request('2')], [position(3), position(5)]);
    await log.append([row('closed', { type: 'request-closed', id: '1' }), request('1')], [position(4)]);
    expect(await log.position(scope, 'root/a.1')).toBe('5');
    expect((await log.open(scope)).map(({ key }) => key)).toEqual(['request 2']);

    const after = (await all(coppice.events({ follow: false }))).at(-1).cursor;
    expect(await store.erase(scope.tree)).toBe(true);
    expect([await all(coppice.events({ follow: false })), await log.position(scope, 'root/a.1')]).toEqual([
      [],
      undefined,
    ]);
    await log.append([retry('new')], []);
    expect(said(await all(coppice.events({ after, follow: false })))).toEqual(['new']);
  });

  test('refuses what is no cursor of this store, and ends a reader at an abort or when the client closes', async () => {
    const { coppice } = await open(await create());
    await expect(coppice.events({ after: 7 as never }).next()).rejects.toMatchObject(refused(/not an event's cursor/));
    await expect(coppice.events({ after: '7' }).next()).rejects.toMatchObject(refused(/past the end of the log/));
    await expect(new Coppice({ client: new Client() }).events().next()).rejects.toMatchObject(refused(/has no store/));
    const stop = new AbortController();
    const aborted = expect(coppice.events({ signal: stop.signal }).next()).rejects.toThrow('enough');
    const closed = expect(coppice.events().next()).rejects.toThrow('has been closed');
    stop.abort(new Error('enough'));
    await aborted;
    await coppice.close();
    await closed;
  });
});

test('a reader on PostgreSQL goes on after all its connections were ended', async () => {
  const url = await newDatabase();
  const { coppice } = await open(url);
  const next = coppice.events().next();
  const others = 'FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()';
  const isListening = async () => (await sql(url, `SELECT 1 ${others} AND query LIKE 'LISTEN%'`)).length > 0;
  await until(isListening);
  await sql(url, `SELECT pg_terminate_backend(pid, 5000) ${others}`);
  await until(isListening);
  await (await open(url)).log.append([retry('after')], []);
  expect((await next).value).toMatchObject({ cause: 'after' });
});
