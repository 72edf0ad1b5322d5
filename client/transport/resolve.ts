// Which server and namespace to use. Clients, workers and the command all ask here, so that they meet.
import { readFile } from 'node:fs/promises';
import type { ConnectionOptions } from '@temporalio/client';
import { loadClientConfigProfile, loadClientConnectConfig } from '@temporalio/envconfig';

const DEFAULT_ADDRESS = 'localhost:7233';
const EMBEDDED_RECORD = '.coppice/server.json';

/** The given one, else TEMPORAL_NAMESPACE or the profile's, else `default`. How the server is found has no part in it. */
export function resolveNamespace(given?: string): string {
  return given ?? (loadClientConfigProfile().namespace || 'default');
}

/** A client lays its options over the environment's, and starts no server. */
export async function resolveClientServer(
  given?: ConnectionOptions,
  named?: string,
): Promise<ConnectionOptions & { address: string }> {
  const environment = loadClientConnectConfig().connectionOptions;
  const address = (named ?? given?.address ?? environment.address) || ((await embeddedAddress()) ?? DEFAULT_ADDRESS);
  return { ...environment, ...given, address };
}

/** A worker, or a command that may run one, takes its options as they are, else the environment's, else the embedded server. */
export async function resolveWorkerServer<Options extends { address?: string }>(
  given: Options | undefined,
  startEmbedded: () => Promise<{ address: string; uiUrl: string }>,
): Promise<{ options: { address: string }; uiUrl?: string }> {
  if (given) return { options: { ...given, address: given.address ?? DEFAULT_ADDRESS } };
  const { address: named, ...environment } = loadClientConnectConfig().connectionOptions;
  if (named) return { options: { ...environment, address: named } };
  const { address, uiUrl } = await startEmbedded();
  return { options: { address }, uiUrl };
}

export function cannotConnect(address: string, cause: unknown): Error {
  const advice = 'Check the address, TLS and API key, or give no address to use the embedded server.';
  return new Error(`Cannot connect to Temporal at ${address}. ${advice} (${(cause as Error).message})`, { cause });
}

async function embeddedAddress(): Promise<string | undefined> {
  try {
    const { address, pid } = JSON.parse(await readFile(EMBEDDED_RECORD, 'utf8')) as { address: string; pid: number };
    // Signal 0 only asks whether the process exists.
    return /^127\.0\.0\.1:\d+$/.test(address) && pid > 0 && process.kill(pid, 0) ? address : undefined;
  } catch {
    return undefined;
  }
}
