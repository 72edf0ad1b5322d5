import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { createApp } from './app.ts';
import { bundlePage } from './bundle.ts';
import { store, taskQueue } from './settings.ts';

/** Serves the chat on loopback until `leaving` resolves. It keeps nothing in memory that a restart would lose. */
export async function serveWeb(port: number, leaving: Promise<unknown>): Promise<void> {
  const opened = await openStore(store);
  const coppice = await Coppice.connect({ store: opened, taskQueue });
  const server = createServer(getRequestListener(createApp(coppice, await bundlePage()).fetch));
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
    console.log(`The chat is at http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    await leaving;
  } finally {
    server.close().closeAllConnections();
    await coppice.close();
    await opened.close();
  }
}
