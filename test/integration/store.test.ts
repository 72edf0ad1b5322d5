import { execFile } from 'node:child_process';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import Database from 'libsql';
import { TreeStore } from '../../transcripts/tree-store.ts';
import { openStore } from '../../store/open.ts';
import { freePort } from '../../worker/server/ports.ts';
import { createDatabase, sql, startPostgres } from '../support/servers.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-store-'));
const scope = { tree: 'default/ticket-17', run: randomUUID() };
const entry = (id, prev = null, body = JSON.stringify(id)) => ({ id, prev, body });
const cleanups = [];
let postgres;

beforeAll(async () => {
  postgres = await startPostgres();
}, 300_000);
afterEach(async () => {
  while (cleanups.length) await cleanups.pop()();
});
afterAll(async () => {
  await postgres?.stop();
  rmSync(dir, { recursive: true });
});

async function open(location) {
  const store = await openStore(location);
  cleanups.push(() => store.close());
  return store;
}
const newFile = () => join(dir, randomUUID(), 'my störe.db');
async function newDatabase() {
  const { url, stop } = await createDatabase(postgres.url);
  cleanups.push(stop);
  return url;
}
function execSqlite(file, statement) {
  const db = new Database(file);
  db.exec(`${statement}; PRAGMA wal_checkpoint(TRUNCATE)`);
  db.close();
}
const refusal = (location) => open(location).then(() => 'opened', inspect);

describe.each([
  { name: 'SQLite', create: newFile, bytes: (file) => statSync(file).size + statSync(`${file}-wal`).size },
  {
    name: 'PostgreSQL',
    create: newDatabase,
    bytes: async (url) => (await sql(url, `SELECT pg_total_relation_size('coppice_entries')::int AS n`))[0].n,
  },
])('a store on $name', ({ create, bytes }) => {
  let location;
  beforeEach(async () => {
    location = await create();
  });

  test('keeps the first body of an id, also after it is opened again', async () => {
    const store = await open(location);
    expect(await store.put(scope, entry('a', null, '1'), { flush: true })).toBeUndefined();
    expect(await store.put(scope, entry('a', null, '2'))).toBe('1');
    await store.close();
    await expect(store.get(scope, ['a'])).rejects.toThrow();
    expect(await (await open(location)).put(scope, entry('a', null, '3'), { flush: true })).toBe('1');
  });

  test('returns odd ids and text as they were given', async () => {
    const store = await open(location);
    const body = JSON.stringify({ z: '\0 \ud800 🌳 \\', a: 'x'.repeat(2_000_000) });
    const ids = [`'; DROP TABLE entries; --`, '{"a",b}\\', 'NULL', '007', '7', 'é', 'É'];
    for (const id of ids) expect(await store.put(scope, entry(id))).toBeUndefined();
    await store.put(scope, entry('big', null, body));
    expect(await store.get(scope, ids)).toEqual(new Map(ids.map((id) => [id, JSON.stringify(id)])));
    expect((await store.chain(scope, 'big', null))[0].body === body).toBe(true);
    expect((await store.get(scope, [])).size).toBe(0);
  });

  test('follows the branch that leads to the head', async () => {
    const store = await open(location);
    const entries = [entry('a'), entry('b', 'a'), entry('c', 'b')];
    for (const each of [...entries, entry('fork', 'a')]) await store.put(scope, each);
    expect(await store.chain(scope, 'c', null)).toEqual(entries);
    expect(await store.chain(scope, 'c', 'a')).toEqual(entries.slice(1));
    expect(await store.chain(scope, 'c', 'c')).toEqual([]);
    expect(await store.chain(scope, 'c', 'fork')).toEqual(entries);
    expect(await store.chain(scope, 'missing', null)).toEqual([]);
    expect(await store.chain(scope, 'c', null, 1)).toEqual(entries.slice(2));
    expect(await store.chain(scope, 'c', null, 2)).toEqual(entries.slice(1));
    expect(await store.chain(scope, 'c', 'a', 9)).toEqual(entries.slice(1));
  });

  test('keeps the lives of a tree apart, and erases them all but no other tree', async () => {
    const store = await open(location);
    const scopes = [scope, { ...scope, run: 'second' }, { ...scope, tree: `${scope.tree}0` }];
    for (const [n, each] of scopes.entries()) await store.put(each, entry('a', null, `${n}`));
    const bodies = () => Promise.all(scopes.map(async (each) => (await store.get(each, ['a'])).get('a')));
    expect(await bodies()).toEqual(['0', '1', '2']);
    expect([await store.erase(scope.tree), await store.erase(scope.tree)]).toEqual([true, false]);
    expect(await bodies()).toEqual([undefined, undefined, '2']);
  });

  test('returns files as they were given, from no bytes to 20 MiB', async () => {
    const tree = new TreeStore(await open(location), scope);
    const partOfAnother = new Uint8Array([1, 0, 255, 92, 5]).subarray(1, 4);
    for (const file of [new Uint8Array(), partOfAnother, randomBytes(20 * 1024 * 1024)]) {
      expect(Buffer.compare(await tree.file(await tree.putFile(file)), file)).toBe(0);
    }
    expect(await tree.file('missing')).toBeUndefined();
  });

  test('names a file by its content, and keeps it to its tree until that is erased', async () => {
    const store = await open(location);
    const scopes = [scope, { ...scope, run: 'second' }, { ...scope, tree: `${scope.tree}0` }];
    const trees = scopes.map((each) => new TreeStore(store, each));
    const [file, id] = [Buffer.from('abc'), 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'];
    const sizes = () => Promise.all(trees.map(async (tree) => (await tree.file(id))?.length));
    expect([await trees[0].putFile(file), await trees[0].putFile(file)]).toEqual([id, id]);
    expect(await sizes()).toEqual([3, undefined, undefined]);
    for (const tree of trees) await tree.putFile(file);
    expect([await store.erase(scope.tree), await store.erase(scope.tree)]).toEqual([true, false]);
    expect(await sizes()).toEqual([undefined, undefined, 3]);
  });

  test('reads a chain of 10,000 entries, and 1,000 ids at once', async () => {
    const store = await open(location);
    const entries = Array.from({ length: 10_000 }, (_, n) => entry(`e${n}`, n ? `e${n - 1}` : null));
    for (let n = 0; n < entries.length; n += 100) {
      await Promise.all(entries.slice(n, n + 100).map((each) => store.put(scope, each)));
    }
    expect(await store.chain(scope, 'e9999', null)).toEqual(entries);
    const ids = entries.slice(0, 1000).map(({ id }) => id);
    expect((await store.get(scope, [...ids, 'missing'])).size).toBe(1000);
  });

  test('takes little more room than its bodies', async () => {
    const store = await open(location);
    for (let n = 0; n < 500; n++) {
      await store.put(scope, entry(`e${n}`, null, JSON.stringify(randomBytes(6225).toString('base64'))));
    }
    expect((await bytes(location)) / (500 * 8300)).toBeLessThan(1.35);
  });

  test('gives each id to one of several processes that set it up and write at once', async () => {
    const script = `
      const { openStore } = await (await import('jiti')).createJiti(process.cwd() + '/').import('./store/open.ts');
      const store = await openStore(process.argv[1]);
      const seen = [];
      for (let n = 0; n < 200; n++) {
        const body = String(process.pid);
        seen.push((await store.put({ tree: 't', run: 'r' }, { id: 'e' + n, prev: null, body }, { flush: n % 20 === 0 })) ?? body);
      }
      await store.close();
      console.log(seen.join());`;
    const run = () => promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, location]);
    const outputs = await Promise.all([run(), run(), run()]);
    const ids = Array.from({ length: 200 }, (_, n) => `e${n}`);
    const stored = await (await open(location)).get({ tree: 't', run: 'r' }, ids);
    for (const { stdout } of outputs) expect(stdout.trim()).toBe(ids.map((id) => stored.get(id)).join());
  });
});

describe('a SQLite file', () => {
  test('without a table for files gains one, and keeps its entries and its version', async () => {
    const file = newFile();
    await (await open(file)).put(scope, entry('a'));
    execSqlite(file, 'DROP TABLE files');
    const store = await open(file);
    await store.putFile(scope, 'f', Uint8Array.of(1));
    expect([(await store.get(scope, ['a'])).size, (await store.file(scope, 'f')).length]).toEqual([1, 1]);
    const USER_VERSION_OFFSET = 60;
    expect(readFileSync(file).readInt32BE(USER_VERSION_OFFSET)).toBe(1);
  });

  test('from a later version is refused and left as it was', async () => {
    const file = newFile();
    await (await open(file)).close();
    execSqlite(file, 'DROP TABLE files; PRAGMA user_version = 2');
    const before = readFileSync(file);
    expect(await refusal(file)).toMatch(/later version of Coppice.*schema 2.*Upgrade/);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test.each([
    ["another program's database", (file) => execSqlite(file, 'CREATE TABLE orders (id)')],
    ['not a SQLite database', (file) => writeFileSync(file, 'My notes.\n')],
  ])('that is %s is refused and left as it was', async (reason, write) => {
    const file = join(dir, randomUUID());
    write(file);
    const before = readFileSync(file);
    expect(await refusal(file)).toContain(`${file}: it is ${reason}`);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('holds no trace of an erased tree', async () => {
    const file = newFile();
    const store = await open(file);
    const onDisk = () => readFileSync(file, 'latin1') + readFileSync(`${file}-wal`, 'latin1');
    await store.put(scope, entry('a', null, JSON.stringify('private '.repeat(3000))));
    await store.putFile(scope, 'f', Buffer.from('private '.repeat(3000)));
    expect(onDisk().includes('private')).toBe(true);
    await store.erase(scope.tree);
    expect(onDisk().includes('private')).toBe(false);
  });
});

describe('a PostgreSQL database', () => {
  test('from a later version is refused and left as it was', async () => {
    const url = await newDatabase();
    await sql(url, 'CREATE TABLE coppice_schema AS SELECT 2 AS version');
    expect(await refusal(url)).toMatch(/later version of Coppice.*schema 2.*Upgrade/);
    expect(
      await sql(
        url,
        `SELECT *, to_regclass('coppice_entries') AS entries, to_regclass('coppice_files') AS files FROM coppice_schema`,
      ),
    ).toEqual([{ version: 2, entries: null, files: null }]);
  });

  test('is set up once by workers that open it together', async () => {
    const url = await newDatabase();
    await Promise.all(Array.from({ length: 6 }, () => open(url)));
    expect(await sql(url, 'SELECT version FROM coppice_schema')).toEqual([{ version: 1 }]);
  });

  test('without a table for files gains one beside its others, from workers that open it together', async () => {
    const url = await newDatabase();
    await open(url);
    await sql(url, 'DROP TABLE coppice_files; CREATE SCHEMA AUTHORIZATION CURRENT_USER');
    await Promise.all(Array.from({ length: 6 }, () => open(url)));
    expect(await sql(url, 'SELECT version FROM coppice_schema')).toEqual([{ version: 1 }]);
    expect(await sql(url, 'SELECT FROM public.coppice_files')).toEqual([]);
  });

  test('serves a role that may not create tables, and says what to run once a file is to be stored', async () => {
    const role = `worker_${randomBytes(8).toString('hex')}`;
    await sql(postgres.url, `CREATE ROLE ${role} LOGIN PASSWORD '${role}'`);
    cleanups.push(() => sql(postgres.url, `DROP ROLE ${role}`));
    const url = await newDatabase();
    await open(url);
    await sql(
      url,
      `DROP TABLE coppice_files, coppice_events; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
       GRANT SELECT, INSERT, DELETE ON coppice_schema, coppice_entries TO ${role}`,
    );
    const store = await open(Object.assign(new URL(url), { username: role, password: role }).href);
    await store.put(scope, entry('a'));
    expect([await store.file(scope, 'f'), await store.erase(scope.tree)]).toEqual([undefined, true]);

    const putFile = () => store.putFile(scope, 'f', Uint8Array.of(1));
    const advised = async (statement) => statement.exec(await putFile().catch(String))[0];
    await sql(url, await advised(/CREATE TABLE.*;/));
    await expect(store.erase(scope.tree)).rejects.toThrow('may not use the table of files');
    await sql(url, `${await advised(/GRANT.* TO/)} ${role}`);
    await putFile();
    expect([(await store.file(scope, 'f')).length, await store.erase(scope.tree)]).toEqual([1, true]);
  });

  test('is reached again after it drops an idle connection', async () => {
    const url = await newDatabase();
    const store = await open(url);
    const dropped = await sql(
      url,
      `SELECT pg_terminate_backend(pid, 30000) AS ended FROM pg_stat_activity
       WHERE datname = current_database() AND application_name = 'coppice'`,
    );
    expect(dropped).toEqual([{ ended: true }]);
    expect(await store.put(scope, entry('a'))).toBeUndefined();
  });

  test('that cannot be opened never shows the password', async () => {
    const port = await freePort();
    const wrongUser = Object.assign(new URL(postgres.url), { username: 'stranger', password: 'hunter2' }).href;
    for (const [url, reason] of [
      [wrongUser, 'stranger'],
      [`postgres://me:hunter2@127.0.0.1:${port}/db`, 'ECONNREFUSED'],
      ['postgres://me:hunter2@127.0.0.1:port/db', 'Invalid URL'],
      [`postgres://127.0.0.1:${port}/hunter2@127.0.0.1:${port}/db`, '%2F'],
    ]) {
      const error = await refusal(url);
      expect(error).toContain(reason);
      expect(error).not.toContain('hunter2');
    }
  });
});

describe('the location of a store', () => {
  test('may be :memory:, which is shared with nobody', async () => {
    const [one, other] = [await open(':memory:'), await open(':memory:')];
    await one.put(scope, entry('a'), { flush: true });
    expect([(await one.get(scope, ['a'])).size, (await other.get(scope, ['a'])).size]).toEqual([1, 0]);
  });

  test('may not be a folder', async () => {
    expect(await refusal(dir)).toContain('it is a folder');
  });

  test.each(['', 'mysql://me:hunter2@db/x', 'file:store.db', 'host=db password=hunter2'])(
    'may not be "%s"',
    async (location) => {
      const error = await refusal(location);
      expect(error).toContain('must be a file path');
      expect(error).not.toContain('hunter2');
    },
  );
});
