// A worker in a process of its own. worker-process.ts starts it.
import { createJiti } from 'jiti';

const jiti = createJiti(import.meta.url);
const { module, input, options } = JSON.parse(process.argv[2]);
const { createWorker } = await jiti.import('../../worker/index.ts');
const { quietLogs } = await jiti.import('../../worker/testing/quiet-logs.ts');
const { workerOptions } = await jiti.import(module);

// It must not outlive a test run that is itself killed.
process.on('disconnect', () => process.exit(1));
process.channel.unref();

quietLogs();
const own = workerOptions(input);
const worker = await createWorker({ ...own, ...options, temporal: { ...own.temporal, ...options.temporal } });
const running = worker.run();
process.send('ready');
await running;
