// The command's connection to Temporal.
import { existsSync } from 'node:fs';
import { Client, Connection } from '@temporalio/client';
import { cannotConnect, resolveNamespace, resolveWorkerServer } from '../client/transport/resolve.ts';
import { embeddedServer } from '../worker/server/embedded.ts';
import type { Definitions } from './definitions.ts';
import { UsageError } from './exit.ts';
import { commandLine } from './hints.ts';
import { note } from './screen.ts';

const CONNECT_TIMEOUT = '5s';

export interface Server {
  client: Client;
  /** Known for the embedded server only. */
  uiUrl?: string;
}

/** True if a client that has not read these definitions would look in the wrong place, or could not decode. */
export function affectsClient({ connection, namespace, temporal }: Definitions): boolean {
  return Boolean(connection ?? namespace ?? temporal?.dataConverter);
}

/** The server that a worker with these definitions would use. Only `create` makes a `.coppice` where there is none. */
export async function connect(definitions: Definitions | undefined, { create }: { create: boolean }): Promise<Server> {
  const given = definitions?.connection;
  if (given && 'workflowService' in given) {
    throw new UsageError('The definitions hold an open connection. Give its options instead, or set TEMPORAL_ADDRESS.');
  }
  const namespace = resolveNamespace(definitions?.namespace);
  const { options, uiUrl } = await resolveWorkerServer(given, () => startEmbedded(namespace, create));
  const connection = await Connection.connect({ ...options, connectTimeout: CONNECT_TIMEOUT }).catch((cause) => {
    throw cannotConnect(options.address, cause);
  });
  return { client: new Client({ connection, namespace, dataConverter: definitions?.temporal?.dataConverter }), uiUrl };
}

async function startEmbedded(namespace: string, create: boolean): Promise<{ address: string; uiUrl: string }> {
  if (!create && !existsSync('.coppice/temporal.db')) {
    throw new Error(`No tree was ever started in ${process.cwd()}. Go to your project, or set TEMPORAL_ADDRESS.`);
  }
  const server = await embeddedServer({ namespace });
  if (server.started) note(`Started Temporal at ${server.address}. It stays up until: ${commandLine({}, 'stop')}`);
  return server;
}
