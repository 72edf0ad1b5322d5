import { execFile } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import Database from 'libsql';
import { patientStore } from '../../activities/patient-store.ts';
import type { Account, AllowanceStore, Amounts, Period, Standing } from '../../store/allowances.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { createDatabase, sql, startPostgres } from '../support/servers.ts';

const [SECOND, MINUTE, HOUR, DAY] = [1_000, 60_000, 3_600_000, 86_400_000];
const T = Date.UTC(2028, 1, 28, 12);
const dir = mkdtempSync(join(tmpdir(), 'coppice-allowances-'));
const cleanups: (() => Promise<unknown>)[] = [];
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => {
  postgres = await startPostgres();
}, 300_000);
afterEach(async () => {
  while (cleanups.length) await cleanups.pop()!();
});
afterAll(async () => {
  await postgres?.stop();
  rmSync(dir, { recursive: true });
});

async function open(location: string): Promise<Store> {
  const store = await openStore(location);
  cleanups.push(() => store.close());
  return store;
}
async function newDatabase(): Promise<string> {
  const { url, stop } = await createDatabase(postgres.url);
  cleanups.push(stop);
  return url;
}
async function sqlite(file: string, statement: string): Promise<unknown[]> {
  const db = new Database(file);
  const rows = db.prepare(statement).all();
  db.close();
  return rows;
}

const of = (n: number): Amounts => ({ nanoUsd: 100 * n, tokens: 10 * n, requests: n });
const acme = (per: Period): Account[] => [{ id: 'acme', per }];

describe.each([
  { name: 'SQLite', create: async () => join(dir, `${randomUUID()}.db`), query: sqlite, prefix: '' },
  { name: 'PostgreSQL', create: newDatabase, query: sql, prefix: 'coppice_' },
])('allowances on $name', ({ create, query, prefix }) => {
  let location: string;
  let store: Store;
  let allowances: AllowanceStore;
  beforeEach(async () => {
    location = await create();
    store = await open(location);
    allowances = store.allowances;
  });

  const hold = (id: string, accounts: Account[], n: number, at = T, lapsesAt = at + 10 * MINUTE) =>
    allowances.hold({ id, accounts, at, lapsesAt }, () => of(n));
  /** What a hold at this time is shown. */
  async function shown(accounts: Account[], at: number): Promise<Standing[]> {
    let seen: Standing[] = [];
    await allowances.hold({ id: 'look', accounts, at, lapsesAt: at }, (standings) => ((seen = standings), null));
    return seen;
  }
  const sums = async (at: number, id = 'acme'): Promise<number[]> => {
    const { used, held } = (await allowances.read(id, at))!;
    expect([used, held]).toEqual([of(used.requests), of(held.requests)]);
    return [used.requests, held.requests];
  };
  const lines = async (): Promise<number> => (await query(location, `SELECT 1 FROM ${prefix}allowance_lines`)).length;

  test('count what is held, then what was used, once, and outlast the store and its trees', async () => {
    expect(await hold('a', acme('ever'), 5)).toEqual(of(5));
    expect(await hold('a', acme('ever'), 9)).toEqual(of(5));
    expect(await shown(acme('ever'), T)).toEqual([{ used: of(0), held: of(5), freesAt: null }]);
    await allowances.settle('a', of(2), T + SECOND);
    await allowances.settle('a', of(3), T + SECOND);
    await allowances.settle('unknown', of(3), T);
    await allowances.renew('a', T + HOUR);
    await store.erase('acme');
    await store.close();
    expect(await (await open(location)).allowances.read('acme', T + 999 * DAY)).toEqual({
      per: 'ever',
      since: T,
      used: of(2),
      held: of(0),
      freesAt: null,
    });
  });

  test('hold nothing when the call is refused, the decision throws or a number is bad', async () => {
    const asked = { id: 'a', accounts: acme('day'), at: T, lapsesAt: T + HOUR };
    expect(await allowances.hold(asked, () => null)).toBeNull();
    await expect(allowances.hold(asked, () => JSON.parse('{') as null)).rejects.toThrow('JSON');
    for (const tokens of [-1, 0.5, NaN, Infinity]) {
      await expect(allowances.hold(asked, () => ({ ...of(1), tokens }))).rejects.toThrow(`from 0 up, not ${tokens}`);
      await expect(allowances.settle('a', { ...of(1), tokens }, T)).rejects.toThrow('tokens must be a whole number');
    }
    await expect(allowances.renew('a', NaN)).rejects.toThrow('time must be');
    expect(await allowances.read('acme', T)).toBeUndefined();
  });

  test('show accounts in the order asked, count a repeated one once, and keep periods apart', async () => {
    const [day, month, other] = [...acme('day'), ...acme('month'), { id: 'Acme', per: 'day' } as const];
    await hold('a', [day, month, day], 1);
    await hold('b', [other, day], 2);
    expect((await shown([other, day, month, day], T)).map(({ held }) => held.requests)).toEqual([2, 3, 1, 3]);
    expect((await allowances.read('acme', T))?.per).toBe('month');
    await hold('c', [day], 1, T + 1);
    expect((await allowances.read('acme', T))?.per).toBe('day');
    expect(await hold('d', [], 1)).toEqual(of(1));
  });

  test.each([
    { per: 'day', since: Date.UTC(2028, 1, 28), end: Date.UTC(2028, 1, 29) },
    { per: 'month', since: Date.UTC(2028, 1), end: Date.UTC(2028, 2) },
  ] as const)('start afresh each UTC $per, and leave a call in the period of its hold', async ({ per, since, end }) => {
    await hold('settled', acme(per), 5, end - 1);
    await hold('lost', acme(per), 2, end - 1);
    expect(await allowances.read('acme', end - 1)).toEqual({ per, since, used: of(0), held: of(7), freesAt: end });
    expect(await sums(end)).toEqual([0, 0]);
    await hold('next', acme(per), 1, end);
    await allowances.settle('settled', of(4), end + 1);
    expect(await sums(end + HOUR)).toEqual([1, 0]);
    expect(await allowances.read('acme', 0)).toMatchObject({ since: end, held: of(1) });
  });

  test.each(['minute', 'day', 'month'] as const)('count a slow clock in the present %s', async (per) => {
    const midnight = Date.UTC(2028, 2);
    await hold('a', acme(per), 1, midnight);
    expect((await shown(acme(per), midnight - 9 * SECOND))[0]!.held).toEqual(of(1));
    await hold('b', acme(per), 2, midnight - 9 * SECOND);
    await allowances.settle('b', of(2), midnight - 8 * SECOND);
    expect(await sums(midnight + MINUTE - 1)).toEqual([2, 1]);
  });

  test('count a call for a minute from its end or from 5 s after its start, and for as long as it is held', async () => {
    for (const [id, n] of Object.entries({ quick: 1, slow: 2, long: 4 })) await hold(id, acme('minute'), n);
    await allowances.settle('quick', of(1), T + SECOND);
    await allowances.settle('slow', of(2), T + 30 * SECOND);
    const at = async (ms: number) => (await shown(acme('minute'), T + ms))[0];
    expect(await at(60_999)).toEqual({ used: of(3), held: of(4), freesAt: T + 61_000 });
    expect(await at(61_000)).toEqual({ used: of(2), held: of(4), freesAt: T + 65_000 });
    expect(await at(65_000)).toEqual({ used: of(0), held: of(4), freesAt: T + 10 * MINUTE });
    await allowances.settle('long', of(4), T + 2 * MINUTE);
    expect(await at(2 * MINUTE)).toEqual({ used: of(0), held: of(0), freesAt: null });
  });

  test.each([false, true])('count a lapsed hold as used, and correct it once (other calls: %s)', async (isBusy) => {
    await hold('a', acme('ever'), 5, T, T + MINUTE);
    expect([await sums(T + MINUTE - 1), await sums(T + MINUTE)]).toEqual([
      [0, 5],
      [5, 0],
    ]);
    const late = T + DAY;
    if (isBusy) await hold('b', acme('ever'), 0, late);
    expect(await hold('a', acme('ever'), 9, late)).toEqual(of(5));
    await allowances.settle('a', of(2), late);
    await allowances.settle('a', of(1), late);
    expect(await sums(late)).toEqual([2, 0]);
  });

  test('move a lapse to later, also once it has passed, and to earlier', async () => {
    await hold('a', acme('day'), 5, T, T + MINUTE);
    await hold('b', acme('day'), 0, T + 2 * MINUTE);
    await allowances.renew('a', T + HOUR);
    expect(await sums(T + HOUR - 1)).toEqual([0, 5]);
    await allowances.renew('a', 0);
    expect(await sums(0)).toEqual([5, 0]);
  });

  test.each(['minute', 'ever'] as const)('use a hold at once that has lapsed already, once (%s)', async (per) => {
    await hold('charge', acme(per), 3, T, 0);
    expect(await sums(T)).toEqual([3, 0]);
    await hold('other', acme(per), 0, T + HOUR);
    await hold('charge', acme(per), 3, T + HOUR, 0);
    expect(await sums(T + HOUR)).toEqual([per === 'minute' ? 0 : 3, 0]);
  });

  test.each(['minute', 'ever'] as const)('count anew an id that was settled (%s)', async (per) => {
    for (const n of [1, 2]) {
      expect(await hold('a', acme(per), n)).toEqual(of(n));
      await allowances.settle('a', of(n), T);
    }
    expect(await sums(T)).toEqual([3, 0]);
  });

  test('keep odd ids apart, and large sums exact', async () => {
    const long = randomBytes(9_000).toString('hex');
    const odd = [
      `'; DROP TABLE x; --`,
      "\\'",
      '$1',
      '',
      '007',
      '7',
      '7.0',
      'é',
      'É',
      'a\0b',
      'a\0c',
      '\ud800',
      '\ud801',
    ];
    const ids = [...odd, long, `${long}.`];
    for (const [n, id] of ids.entries()) {
      await hold(id, [{ id, per: 'ever' }], 1);
      await allowances.settle(id, of(2 ** 45 + n), T);
    }
    for (const [n, id] of ids.entries()) expect(await sums(T, id)).toEqual([2 ** 45 + n, 0]);
  });

  test('keep no line of a past call, also in accounts that have gone quiet', async () => {
    const accounts = [...acme('minute'), ...acme('ever')];
    for (let n = 0; n < 100; n++) {
      await hold(`${n}`, accounts, 1, T + n * 10 * SECOND);
      await allowances.settle(`${n}`, of(1), T + n * 10 * SECOND);
    }
    expect(await lines()).toBe(6);
    for (let n = 0; n < 40; n++) await hold(`lost ${n}`, [{ id: `quiet ${n}`, per: 'day' }], 1, T + HOUR);
    for (const id of ['a', 'b']) await hold(id, [{ id: 'busy', per: 'day' }], 1, T + 3 * DAY);
    expect(await lines()).toBe(2);
    expect([await sums(T, 'quiet 0'), await sums(T + 3 * DAY)]).toEqual([
      [1, 0],
      [100, 0],
    ]);
  });

  test('count a call once in an activity whose every reply is lost the first time', async () => {
    const losing = <A extends unknown[], T>(work: (...args: A) => Promise<T>) => {
      let tries = 0;
      return async (...args: A): Promise<T> => {
        const result = await work(...args);
        if (tries++ === 0) throw Object.assign(new Error('reset'), { code: 'ECONNRESET' });
        return result;
      };
    };
    const real = store.allowances;
    const flaky = {
      hold: losing(real.hold),
      renew: losing(real.renew),
      settle: losing(real.settle),
      read: losing(real.read),
    };
    allowances = patientStore({ ...store, allowances: flaky }).allowances;
    await new MockActivityEnvironment(undefined, { logger: new DefaultLogger('ERROR') }).run(async () => {
      expect(await hold('a', acme('day'), 5)).toEqual(of(5));
      await allowances.renew('a', T + HOUR);
      await allowances.settle('a', of(2), T);
      expect(await sums(T)).toEqual([2, 0]);
    });
  });

  test('gain their tables in an earlier store, and never pass a limit, under processes that start at once', async () => {
    await store.close();
    for (const table of ['allowances', 'allowance_lines']) await query(location, `DROP TABLE ${prefix}${table}`);
    const script = `
      import { createJiti } from 'jiti';
      const { openStore } = await createJiti(process.cwd() + '/').import('./store/open.ts');
      const store = await openStore(process.argv[1]);
      const all = [{ id: 'acme', per: 'month' }, { id: 'rate', per: 'minute' }, { id: 'all', per: 'ever' }];
      const of = (n) => ({ nanoUsd: 100 * n, tokens: 10 * n, requests: n });
      const fits = ({ used, held }) => used.requests + held.requests + 2 <= 600;
      let calls = 0;
      await Promise.all(Array.from({ length: 8 }, async (_, lane) => {
        for (let n = 0; ; n++) {
          const [id, at] = [[process.pid, lane, n].join(), ${T} + n];
          const accounts = lane % 2 ? all : all.toReversed();
          const decide = (standings) => (standings.every(fits) ? of(2) : null);
          if (!(await store.allowances.hold({ id, accounts, at, lapsesAt: at + (n % 2 ? 1 : 9999) }, decide))) return;
          calls++;
          await store.allowances.settle(id, of(1), at);
        }
      }));
      await store.close();
      console.log(calls);`;
    const run = (): Promise<number> =>
      new Promise((resolve, reject) =>
        execFile(process.execPath, ['--input-type=module', '-e', script, location], (error, out) =>
          error ? reject(error) : resolve(Number(out)),
        ),
      );
    const calls = (await Promise.all([run(), run(), run()])).reduce((sum, n) => sum + n);
    expect(calls).toBe(599);
    allowances = (await open(location)).allowances;
    for (const id of ['acme', 'rate', 'all']) expect(await sums(T, id)).toEqual([calls, 0]);
  });
});

test('a PostgreSQL role that may not create the tables of allowances is told what to run', async () => {
  const url = await newDatabase();
  await (await open(url)).close();
  const role = `role_${randomBytes(6).toString('hex')}`;
  await sql(
    url,
    `DROP TABLE coppice_allowances, coppice_allowance_lines; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
     CREATE ROLE ${role} LOGIN PASSWORD 'secret'; GRANT SELECT ON coppice_schema TO ${role}`,
  );
  cleanups.push(() => sql(url, `DROP OWNED BY ${role}; DROP ROLE ${role}`));
  const { allowances } = await open(Object.assign(new URL(url), { username: role, password: 'secret' }).href);
  const hold = () => allowances.hold({ id: 'a', accounts: acme('day'), at: T, lapsesAt: T }, () => of(1));
  const advice = () => hold().then(String, ({ message }: Error) => message.split('run: ')[1]!);

  await sql(url, (await advice()).split('GRANT')[0]!);
  await sql(url, (await advice()).replace("the worker's role.", role));
  expect(await hold()).toEqual(of(1));
});
