import { Client, type ClientOptions, Connection, type ConnectionOptions } from '@temporalio/client';
import { CoppiceError } from '../errors.ts';
import { deadlines } from './deadlines.ts';
import { GRPC, grpcCodeOf, noServer, rootMessageOf } from './faults.ts';
import { resolveClientServer, resolveNamespace } from './resolve.ts';

export interface ServerOptions {
  /** Default: TEMPORAL_ADDRESS or the profile's, else the embedded server of this folder, else `localhost:7233`. */
  address?: string;
  /** Default: TEMPORAL_NAMESPACE or the profile's, else `default`. */
  namespace?: string;
  /** Temporal's connection options, such as `tls` and `apiKey`, over those from the environment. */
  connection?: ConnectionOptions;
  /** The same as the workers', if they have one. */
  dataConverter?: ClientOptions['dataConverter'];
}

export async function connect(options: ServerOptions): Promise<Client> {
  const server = await resolveClientServer(options.connection, options.address);
  const { address, channelArgs } = server;
  try {
    const connection = await Connection.connect({
      connectTimeout: deadlines.connectMs,
      // The link retries. The SDK would pause 1.7 s for a full query buffer, and cannot be made to stop.
      interceptors: [],
      ...server,
      // By default the pause between tries to reconnect grows to two minutes.
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000, ...channelArgs },
    });
    const { namespace, dataConverter } = options;
    return new Client({ connection, namespace: resolveNamespace(namespace), ...(dataConverter && { dataConverter }) });
  } catch (cause) {
    const unreachable = grpcCodeOf(cause) === GRPC.unavailable || /deadline/i.test(rootMessageOf(cause));
    if (unreachable) throw noServer(address, cause);
    throw new CoppiceError('failed', `Cannot connect to Temporal at ${address}: ${rootMessageOf(cause)}`, { cause });
  }
}
