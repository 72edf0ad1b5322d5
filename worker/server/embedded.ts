import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { findTemporal, spawnDevServer, untilServing, type DevServer } from './dev-server.ts';
import { withLock } from './lock.ts';
import { prepareNamespace } from './namespace.ts';
import { freePort, probePort } from './ports.ts';
import { endProcess, isRunning } from './process.ts';

const DEFAULT_DIR = '.coppice';
const DEFAULT_PORT = 7233;
const DEFAULT_UI_PORT = 8233;
const START_ATTEMPTS = 3;

const serverRecord = z.object({
  address: z.string().regex(/^127\.0\.0\.1:\d{1,5}$/),
  uiUrl: z.string().regex(/^http:\/\/127\.0\.0\.1:\d{1,5}$/),
  pid: z.int().positive(),
  /** Set until the server has been seen to serve, in case its starter dies before that. */
  starting: z.boolean().optional(),
});
type RecordedServer = DevServer & { starting?: boolean };

export interface EmbeddedServerOptions {
  /** The folder of its database, log and `server.json`. Default: `.coppice`. */
  dir?: string;
  /** For a server that has to be started; 0 takes any free port. Default: 7233, or a free port if that is taken. */
  port?: number;
  /** The same for the Web UI. Default: 8233. */
  uiPort?: number;
  /** Registered if the server lacks it. Default: `default`. */
  namespace?: string;
}

export interface EmbeddedServer {
  address: string;
  uiUrl: string;
  /** False if it was already up. */
  started: boolean;
  /** Ends the server. Its trees stay in the database and go on at the next start. */
  stop(): Promise<void>;
}

/** The Temporal dev server of a folder, started unless it is up. It outlives this process. */
export async function embeddedServer(options: EmbeddedServerOptions = {}): Promise<EmbeddedServer> {
  const dir = resolve(options.dir ?? DEFAULT_DIR);
  await mkdir(dir, { recursive: true });
  if (!existsSync(join(dir, '.gitignore'))) await writeFile(join(dir, '.gitignore'), '*\n');
  return withLock(join(dir, 'server.lock'), async () => {
    const last = await readRecord(dir);
    const started = !last || !(await isRunning(last));
    const server = started ? await start(dir, options, last) : last;
    if (!started && last.starting) await untilServing(last);
    await prepareNamespace(server, options.namespace ?? 'default');
    await writeRecord(dir, { ...server, starting: undefined });
    return describe(dir, server, started);
  });
}

/** The server of a folder if it is running. Starts nothing. */
export async function findEmbeddedServer(options: { dir?: string } = {}): Promise<EmbeddedServer | undefined> {
  const dir = resolve(options.dir ?? DEFAULT_DIR);
  const server = await readRecord(dir);
  return server && (await isRunning(server)) ? describe(dir, server, false) : undefined;
}

function describe(dir: string, server: DevServer, started: boolean): EmbeddedServer {
  const stop = (): Promise<void> =>
    withLock(join(dir, 'server.lock'), async () => {
      await endProcess(server);
      if ((await readRecord(dir))?.pid === server.pid) await rm(join(dir, 'server.json'));
    });
  return { address: server.address, uiUrl: server.uiUrl, started, stop };
}

async function start(dir: string, options: EmbeddedServerOptions, last?: DevServer): Promise<DevServer> {
  const program = await findTemporal();
  for (let attempt = 1; ; attempt++) {
    const server = await spawnDevServer(program, {
      port: await choosePort('port', options.port, last?.address, DEFAULT_PORT),
      uiPort: await choosePort('uiPort', options.uiPort, last?.uiUrl, DEFAULT_UI_PORT),
      file: join(dir, 'temporal.db'),
      log: join(dir, 'server.log'),
      mark: await markOf(dir),
      detached: true,
    });
    try {
      await writeRecord(dir, { ...server, starting: true });
      await untilServing(server);
      return server;
    } catch (error) {
      await endProcess(server);
      await rm(join(dir, 'server.json'), { force: true });
      // Another program can take a port between our look at it and the server's.
      const lostPort = /address already in use|only one usage/i.test(await readFile(server.log, 'utf8'));
      if (!lostPort || attempt === START_ATTEMPTS) throw error;
    }
  }
}

/** After a crash the last port comes first, because workers that are still running keep trying it. */
async function choosePort(
  option: string,
  given: number | undefined,
  last: string | undefined,
  usual: number,
): Promise<number> {
  if (given === undefined) return freePort(...(last ? [Number(last.split(':').at(-1))] : []), usual);
  if (!Number.isInteger(given) || given < 0 || given > 65_535) {
    throw new Error(`${option} must be a whole number from 0 to 65535, not ${given}.`);
  }
  const port = await probePort(given);
  if (port) return port;
  throw new Error(
    `Port ${given} is taken or not allowed. Choose another ${option}, or leave it out to get a free one.`,
  );
}

/** Names the folder rather than its path: a moved project keeps its server, and a copy gets its own. */
async function markOf(dir: string): Promise<string> {
  const { dev, ino } = await stat(dir, { bigint: true });
  return `folder-${dev}-${ino}-server`;
}

async function readRecord(dir: string): Promise<RecordedServer | undefined> {
  try {
    const record = serverRecord.parse(JSON.parse(await readFile(join(dir, 'server.json'), 'utf8')));
    return { ...record, mark: await markOf(dir), log: join(dir, 'server.log') };
  } catch {
    return undefined;
  }
}

async function writeRecord(dir: string, { address, uiUrl, pid, starting }: RecordedServer): Promise<void> {
  const file = join(dir, 'server.json');
  await writeFile(`${file}.new`, `${JSON.stringify({ address, uiUrl, pid, starting })}\n`);
  await rename(`${file}.new`, file);
}
