import { createWorker, type CreateWorkerOptions } from '../create-worker.ts';

/** Runs a worker that reacts at once to interrupts and to being stopped. Gives the function that stops it. */
export async function startTestWorker(options: CreateWorkerOptions): Promise<() => Promise<void>> {
  const temporal = { shutdownGraceTime: 0, ...options.temporal };
  const worker = await createWorker({ heartbeatMs: 100, ...options, temporal });
  const running = worker.run();
  // A failure is thrown when the worker is stopped.
  running.catch(() => undefined);
  return async () => {
    await worker.shutdown();
    await running;
  };
}
