import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { embeddedServer, findEmbeddedServer } from '../../worker/server/embedded.ts';
import { probePort } from '../../worker/server/ports.ts';
import { findProgram } from '../../worker/server/program.ts';

const DAY_MS = 86_400_000;
const environment = { ...process.env };
let root;

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'coppice servers-'));
});
afterEach(async () => {
  process.env = { ...environment };
  await (await findEmbeddedServer(options()))?.stop();
  rmSync(root, { recursive: true });
});

const options = () => ({ dir: join(root, '.coppice'), port: 0, uiPort: 0 });
const record = () => JSON.parse(readFileSync(join(options().dir, 'server.json'), 'utf8'));
const portOf = (address) => Number(address.split(':').at(-1));

async function withClient(address, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

describe('the embedded server', () => {
  test('is started once for two callers, and keeps its workflows and ports when it is killed', async () => {
    const [one, other] = await Promise.all([embeddedServer(options()), embeddedServer(options())]);
    const { address, uiUrl } = one;
    expect([one.started, other.started].sort()).toEqual([false, true]);
    expect(record()).toEqual({ address: other.address, uiUrl, pid: expect.any(Number) });
    expect((await fetch(uiUrl)).status).toBe(200);
    await withClient(address, (client) => client.workflow.start('waits', { workflowId: 'kept', taskQueue: 'none' }));

    process.kill(record().pid, 'SIGKILL');
    while (await findEmbeddedServer(options())) await sleep(10);
    // A killed process lets go of its ports a moment after it is gone.
    for (const url of [address, uiUrl]) while (!(await probePort(Number(url.split(':').at(-1))))) await sleep(10);
    const again = await embeddedServer({ dir: options().dir });
    expect(again).toMatchObject({ address, uiUrl, started: true });
    await withClient(address, async (client) => {
      expect((await client.workflow.getHandle('kept').describe()).status.name).toBe('RUNNING');
      const { config } = await client.workflowService.describeNamespace({ namespace: 'default' });
      expect(Number(config.workflowExecutionRetentionTtl.seconds) * 1000).toBe(365 * DAY_MS);
    });
  });

  test("outlives its starter's process group, and is stopped from another process", async () => {
    const script = `
      const jiti = (await import('jiti')).createJiti(process.cwd() + '/');
      await (await jiti.import('./worker/server/embedded.ts')).embeddedServer(JSON.parse(process.argv[1]));
      process.kill(-process.pid, 'SIGKILL');`;
    const args = ['--input-type=module', '-e', script, JSON.stringify(options())];
    const starter = spawn(process.execPath, args, { detached: true, stdio: 'inherit' });
    expect(await once(starter, 'exit')).toEqual([null, 'SIGKILL']);

    const server = await embeddedServer(options());
    expect(server.started).toBe(false);
    await server.stop();
    expect(existsSync(join(options().dir, 'server.json'))).toBe(false);
    await expect(fetch(server.uiUrl)).rejects.toThrow();
  });

  test('does not take another server or process for its own because a stale record names them', async () => {
    const { COPPICE_TEST_ADDRESS: address, COPPICE_TEST_UI_URL: uiUrl } = process.env;
    mkdirSync(options().dir);
    writeFileSync(join(options().dir, 'server.json'), JSON.stringify({ address, uiUrl, pid: process.pid }));
    expect(await findEmbeddedServer(options())).toBeUndefined();
    const server = await embeddedServer(options());
    expect(server.started).toBe(true);
    expect(server.address).not.toBe(address);
  });

  test('says that a port it was given is taken', async () => {
    const port = portOf(process.env.COPPICE_TEST_ADDRESS);
    await expect(embeddedServer({ ...options(), port })).rejects.toThrow(`Port ${port} is taken`);
  });

  test('says why it could not start', async () => {
    mkdirSync(options().dir);
    writeFileSync(join(options().dir, 'temporal.db'), 'My notes.\n'.repeat(100));
    await expect(embeddedServer(options())).rejects.toThrow(/stopped while starting.*not a database/s);
  });
});

describe('finding a program', () => {
  const program = (...sources) => ({ name: 'coppice-demo', variable: 'DEMO_PATH', sources, advice: 'Build it.' });
  const offline = { name: 'download', install: () => Promise.reject(new Error('no network')) };
  beforeEach(() => {
    process.env.COPPICE_CACHE_DIR = root;
  });

  test('installs it once for callers at the same time, from the first source that works', async () => {
    let installs = 0;
    async function install(folder) {
      installs++;
      writeFileSync(join(folder, 'demo'), '', { mode: 0o755 });
      return join(folder, 'demo');
    }
    const paths = await Promise.all([1, 2, 3].map(() => findProgram(program(offline, { name: 'local', install }))));
    expect(paths).toEqual(Array(3).fill(join(root, 'programs', 'coppice-demo', 'demo')));
    expect(installs).toBe(1);
  });

  test('lists what was tried when nothing works', async () => {
    await expect(findProgram(program(offline))).rejects.toThrow(/download: no network\nBuild it.*DEMO_PATH/);
  });

  test('refuses a variable that names no program', async () => {
    process.env.DEMO_PATH = root;
    await expect(findProgram(program(offline))).rejects.toThrow(/DEMO_PATH.*not an executable file/);
  });
});
