import { readFile } from 'node:fs/promises';
import { Client, type ClientOptions, Connection, type ConnectionOptions } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { CoppiceError } from '../errors.ts';
import { GRPC, grpcCodeOf, noServer, rootMessageOf } from './faults.ts';

export interface ConnectOptions {
  /** Default: `coppice`. */
  taskQueue?: string;
  /** Default: TEMPORAL_ADDRESS or the profile's, else the embedded server of this folder, else `localhost:7233`. */
  address?: string;
  /** Default: TEMPORAL_NAMESPACE or the profile's, else `default`. */
  namespace?: string;
  /** Temporal's connection options, such as `tls` and `apiKey`, over those from the environment. */
  connection?: ConnectionOptions;
  /** The same as the workers', if they have one. */
  dataConverter?: ClientOptions['dataConverter'];
}

const CONNECT_TIMEOUT_MS = 4_000;
const EMBEDDED_RECORD = '.coppice/server.json';

async function embeddedAddress(): Promise<string | undefined> {
  try {
    const { address, pid } = JSON.parse(await readFile(EMBEDDED_RECORD, 'utf8')) as { address: string; pid: number };
    // Signal 0 only asks whether the process exists.
    return /^127\.0\.0\.1:\d+$/.test(address) && pid > 0 && process.kill(pid, 0) ? address : undefined;
  } catch {
    return undefined;
  }
}

export async function connect(options: ConnectOptions): Promise<Client> {
  const env = loadClientConnectConfig();
  const given = options.address ?? options.connection?.address ?? env.connectionOptions.address;
  const address = given || ((await embeddedAddress()) ?? 'localhost:7233');
  try {
    const connection = await Connection.connect({
      connectTimeout: CONNECT_TIMEOUT_MS,
      // The link retries. The SDK would pause 1.7 s for a full query buffer, and cannot be made to stop.
      interceptors: [],
      ...env.connectionOptions,
      ...options.connection,
      // By default the pause between tries to reconnect grows to two minutes.
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000, ...options.connection?.channelArgs },
      address,
    });
    const { namespace = env.namespace ?? 'default', dataConverter } = options;
    return new Client({ connection, namespace, ...(dataConverter && { dataConverter }) });
  } catch (cause) {
    const unreachable = grpcCodeOf(cause) === GRPC.unavailable || /deadline/i.test(rootMessageOf(cause));
    if (unreachable) throw noServer(address, cause);
    throw new CoppiceError('failed', `Cannot connect to Temporal at ${address}: ${rootMessageOf(cause)}`, { cause });
  }
}
