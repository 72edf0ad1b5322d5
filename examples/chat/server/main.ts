// `npm run example:chat [web|worker]`: runs the web server and a worker, or only one of them.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { serveWeb } from './web.ts';
import { supportWorker } from './worker.ts';

function refuse(problem: string): never {
  console.error(`error: ${problem}\nUsage: npm run example:chat [web|worker]`);
  process.exit(2);
}

const [only, extra] = process.argv.slice(2);
if (extra !== undefined || ![undefined, 'web', 'worker'].includes(only)) refuse('give web, worker or nothing.');
const port = Number(process.env.PORT || 3000);
if (!Number.isInteger(port) || port < 0 || port > 65_535) refuse('PORT must be a number from 0 to 65535.');

const leaving = new Promise((resolve) => ['SIGINT', 'SIGTERM'].forEach((signal) => process.on(signal, resolve)));
const logging = { filter: { core: 'ERROR', other: 'ERROR' } } as const;
Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging }, shutdownSignals: [] });

try {
  if (only === 'web') await serveWeb(port, leaving);
  else await (await supportWorker()).runUntil(only === 'worker' ? leaving : serveWeb(port, leaving));
} catch (error) {
  if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') refuse(`port ${port} is in use. Set PORT to another.`);
  throw error;
}
