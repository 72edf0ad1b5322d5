import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import { cannotConnect, resolveWorkerServer } from '../client/transport/resolve.ts';
import { embeddedServer } from './server/embedded.ts';

const CONNECT_TIMEOUT_MS = 8_000;

export interface Server {
  connection: NativeConnection;
  address?: string;
  uiUrl?: string;
  /** Closes the connection unless it is the caller's. */
  close(): Promise<void>;
}

export async function connect(
  given: NativeConnection | NativeConnectionOptions | undefined,
  namespace: string,
): Promise<Server> {
  if (given && 'workflowService' in given) return { connection: given, close: () => Promise.resolve() };
  const { options, uiUrl } = await resolveWorkerServer(given, () => embeddedServer({ namespace }));
  const connecting = NativeConnection.connect(options);
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${CONNECT_TIMEOUT_MS / 1000} s`)), CONNECT_TIMEOUT_MS);
  });
  try {
    const connection = await Promise.race([connecting, timeout]);
    return { connection, address: options.address, uiUrl, close: () => connection.close() };
  } catch (cause) {
    connecting.then((late) => late.close()).catch(() => undefined);
    throw cannotConnect(options.address, cause);
  } finally {
    clearTimeout(timer);
  }
}
