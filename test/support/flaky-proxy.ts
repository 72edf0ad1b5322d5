import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** PostgreSQL's "ready for query, in no transaction", which follows a commit. */
const READY = Buffer.from('Z\0\0\0\x05I');

/** Stands on loopback between a store and the PostgreSQL at `target`, and breaks their connections when told to. */
export async function flakyProxy(target: string) {
  const { hostname, port } = new URL(target);
  const sockets = new Set<Socket>();
  let isDown = false;
  let doomed: RegExp[] = [];

  const server = createServer((client) => {
    if (isDown) {
      proxy.refused++;
      return void client.resetAndDestroy();
    }
    const upstream = connect(Number(port || 5432), hostname);
    let isMuted = false;
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => (sockets.delete(socket), other.destroy()));
    }
    client.on('data', (chunk) => {
      const match = doomed.find((pattern) => pattern.test(chunk.toString('latin1')));
      doomed = doomed.filter((pattern) => pattern !== match);
      isMuted ||= match !== undefined;
      upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (!isMuted) return void client.write(chunk);
      if (!chunk.includes(READY)) return;
      proxy.lostAcknowledgements++;
      client.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const proxy = {
    url: Object.assign(new URL(target), { host: `127.0.0.1:${(server.address() as AddressInfo).port}` }).href,
    /** Connections that were tried while it was down. */
    refused: 0,
    lostAcknowledgements: 0,
    down() {
      isDown = true;
      for (const socket of sockets) socket.destroy();
    },
    up: () => void (isDown = false),
    /** The next statement that matches is committed, and its connection breaks before the answer. */
    loseAcknowledgementOf: (statement: RegExp) => void doomed.push(statement),
    async stop() {
      proxy.down();
      await once(server.close(), 'close');
    },
  };
  return proxy;
}
