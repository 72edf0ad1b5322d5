import { createServer, type AddressInfo } from 'node:net';

export const LOOPBACK = '127.0.0.1';

/** `port` if it can be listened on, else undefined. For 0, a port that the system picks. */
export function probePort(port: number): Promise<number | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(undefined));
    server.listen(port, LOOPBACK, () => {
      const bound = (server.address() as AddressInfo).port;
      server.close(() => resolve(bound));
    });
  });
}

/** The first of `preferred` that is free, or else any free port. */
export async function freePort(...preferred: number[]): Promise<number> {
  for (const candidate of [...preferred, 0]) {
    const port = await probePort(candidate);
    if (port) return port;
  }
  throw new Error(`No port on ${LOOPBACK} can be listened on.`);
}
