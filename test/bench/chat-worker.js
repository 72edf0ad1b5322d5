// The worker of the conversation rows. Their readers are in another process.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { agent } from 'coppice';
import { createWorker } from 'coppice/worker';
import { pacedModel } from './paced-model.js';
import { serve } from './serve.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const [address, store, taskQueue] = process.argv.slice(2);
const agents = [agent('talker', { does: 'talks', model: pacedModel })];
void (await createWorker({ agents, connection: { address }, taskQueue, store })).run();
serve({});
