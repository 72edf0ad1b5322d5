import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import { embeddedServer } from './server/embedded.ts';

const CONNECT_TIMEOUT_MS = 8_000;

export interface Server {
  connection: NativeConnection;
  namespace?: string;
  address?: string;
  uiUrl?: string;
  /** Closes the connection unless it is the caller's. */
  close(): Promise<void>;
}

/** The given connection, else the server that TEMPORAL_* or a profile names, else the embedded one. */
export async function connect(given?: NativeConnection | NativeConnectionOptions): Promise<Server> {
  if (given && 'workflowService' in given) return { connection: given, close: () => Promise.resolve() };
  if (given) return open(given);
  const { connectionOptions, namespace } = loadClientConnectConfig();
  if (connectionOptions.address) return { ...(await open(connectionOptions)), namespace };
  const { address, uiUrl } = await embeddedServer();
  return { ...(await open({ address })), uiUrl };
}

async function open(options: NativeConnectionOptions): Promise<Server> {
  const address = options.address ?? 'localhost:7233';
  const connecting = NativeConnection.connect(options);
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${CONNECT_TIMEOUT_MS / 1000} s`)), CONNECT_TIMEOUT_MS);
  });
  try {
    const connection = await Promise.race([connecting, timeout]);
    return { connection, address, close: () => connection.close() };
  } catch (cause) {
    connecting.then((late) => late.close()).catch(() => undefined);
    const advice = 'Check the address, TLS and API key, or give no address to use the embedded server.';
    throw new Error(`Cannot connect to Temporal at ${address}. ${advice} (${(cause as Error).message})`, { cause });
  } finally {
    clearTimeout(timer);
  }
}
