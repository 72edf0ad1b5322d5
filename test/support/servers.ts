import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { findTemporal, spawnDevServer, untilServing, type DevServer } from '../../worker/server/dev-server.ts';
import { freePort, LOOPBACK, probePort } from '../../worker/server/ports.ts';
import { endProcess } from '../../worker/server/process.ts';
import { condaForge, findProgram, onPath } from '../../worker/server/program.ts';

/** Makes a server suggest continue-as-new after about two workflow tasks, where it would after 4,096 events. */
export const CONTINUE_OFTEN = ['limit.historyCount.suggestContinueAsNew=10'];

/** The server takes about half of the tests' CPU time. These save some, and make a timer late by 50 ms at most. */
const THRIFTY = [
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  'history.timerProcessorMaxPollRPS=20',
];

/**
 * A dev server of the caller's own, with its Web UI, on free ports. `restart()` kills it with SIGKILL and starts it on
 * the same ports, so only a server with a `file` remembers anything.
 */
export async function startTemporal({ file, settings = [] }: { file?: string; settings?: string[] } = {}) {
  const program = await findTemporal();
  const dir = await mkdtemp(join(tmpdir(), 'coppice-temporal-'));
  const [port, uiPort] = [await freePort(), await freePort()];
  settings = [...THRIFTY, ...settings];
  const options = { port, uiPort, file, settings, log: join(dir, 'server.log'), mark: randomUUID(), detached: false };
  let server: DevServer;

  async function start() {
    server = await spawnDevServer(program, options);
    await untilServing(server).catch(async (error) => {
      await endProcess(server);
      throw error;
    });
    return server;
  }
  async function restart() {
    process.kill(server.pid, 'SIGKILL');
    while (!(await probePort(port)) || !(await probePort(uiPort))) await sleep(25);
    await start();
  }
  async function stop() {
    await endProcess(server);
    await rm(dir, { recursive: true, force: true });
  }

  const { address, uiUrl } = await start();
  return { address, uiUrl, restart, stop };
}

/** An empty database on a real PostgreSQL: a new server, or the one that COPPICE_TEST_POSTGRES_URL names. */
export async function startPostgres(): Promise<{ url: string; stop(): Promise<void> }> {
  const given = process.env.COPPICE_TEST_POSTGRES_URL;
  if (given) return createDatabase(given);

  const bin = dirname(await findInitdb());
  const dir = await mkdtemp(join(tmpdir(), 'coppice-postgres-'));
  const [data, passwordFile, password] = [join(dir, 'data'), join(dir, 'password'), randomUUID()];
  await writeFile(passwordFile, password);
  // PostgreSQL refuses to run as root.
  const nobody = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (nobody) await chown(dir, nobody.uid, nobody.gid);
  const as = { cwd: dir, ...nobody };

  const settings = ['-U', 'coppice', '-A', 'scram-sha-256', '--pwfile', passwordFile, '-E', 'UTF8', '--no-locale'];
  await promisify(execFile)(join(bin, 'initdb'), ['-D', data, '--no-sync', ...settings], as);
  const port = await freePort();
  const args = ['-D', data, '-h', LOOPBACK, '-p', `${port}`, '-k', ''];
  const server = spawn(join(bin, 'postgres'), args, { ...as, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  await new Promise<void>((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (chunk) => {
      log = log.slice(-4000) + chunk;
      if (log.includes('ready to accept connections')) resolve();
    });
    exited.then(() => reject(new Error(`PostgreSQL stopped while starting:\n${log}`)), reject);
  });

  async function stop() {
    server.kill('SIGQUIT');
    await exited;
    await rm(dir, { recursive: true, force: true });
  }
  return { url: `postgres://coppice:${password}@${LOOPBACK}:${port}/postgres`, stop };
}

/** A new database on the server at `serverUrl`. `stop()` drops it. */
export async function createDatabase(serverUrl: string) {
  const name = `coppice_${randomUUID().replaceAll('-', '')}`;
  await sql(serverUrl, `CREATE DATABASE ${name}`);
  const url = new URL(serverUrl);
  url.pathname = name;
  return { url: url.href, stop: async () => void (await sql(serverUrl, `DROP DATABASE ${name} WITH (FORCE)`)) };
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function sql(url: string, statement: string) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}

export async function findInitdb() {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const packaged = versions.map((version) => join(debian, version, 'bin', 'initdb')).find(existsSync);
  if (packaged && !process.env.COPPICE_TEST_INITDB_PATH && !onPath('initdb')) return packaged;
  return findProgram({
    name: 'initdb',
    variable: 'COPPICE_TEST_INITDB_PATH',
    sources: [condaForge('postgresql', 'initdb')],
    advice: 'Set COPPICE_TEST_POSTGRES_URL to a running server, or install PostgreSQL, which has this program.',
  });
}
