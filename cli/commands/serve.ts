// The commands that run or stop a worker or the embedded server.
import { findEmbeddedServer } from '../../worker/server/embedded.ts';
import { DEFAULTS } from '../../workflows/protocol/limits.ts';
import { findDefinitions, loadDefinitions, noDefinitions } from '../definitions.ts';
import { EXIT, untilSignalled, UsageError } from '../exit.ts';
import { commandLine } from '../hints.ts';
import { note, print } from '../screen.ts';
import type { CommonOptions } from '../context.ts';
import { workerFor } from '../workers.ts';

/** A signal is how a worker is meant to end, so that is a success. */
export async function worker(named: string | undefined, options: CommonOptions): Promise<number> {
  const file = findDefinitions(named ?? options.file);
  if (!file) throw new UsageError(noDefinitions());
  const definitions = await loadDefinitions(file);
  const taskQueue = options.taskQueue ?? definitions.taskQueue ?? DEFAULTS.taskQueue;
  const running = await workerFor({ ...definitions, taskQueue });
  const stopping = untilSignalled().catch(() => note('Stopping. Trees go on when a worker is back.'));
  const { address, uiUrl } = running;
  const serving = `Serving ${file} on the task queue ${taskQueue}${address ? ` at ${address}` : ''}.`;
  print(options, { file, taskQueue, address, uiUrl }, () => (uiUrl ? `${serving}\nWeb UI: ${uiUrl}` : serving));
  await running.runUntil(stopping);
  if (uiUrl) note(`Temporal stays up until: ${commandLine({}, 'stop')}`);
  return EXIT.done;
}

export async function stop(options: CommonOptions): Promise<number> {
  const server = await findEmbeddedServer();
  await server?.stop();
  print(options, { stopped: server !== undefined }, () =>
    server
      ? `Stopped Temporal at ${server.address}. Its trees go on at the next start.`
      : 'No server of this folder is running.',
  );
  return EXIT.done;
}
