export { createWorker, type CoppiceWorker, type CreateWorkerOptions } from './create-worker.ts';
