import { type CoppiceWorker, createWorker } from 'coppice/worker';
import { isStandIn, model, prices } from '../agents/model.ts';
import { support } from '../agents/support.ts';
import { store, taskQueue } from './settings.ts';

/** This also starts the embedded Temporal server, unless one is running or TEMPORAL_ADDRESS names another. */
export async function supportWorker(): Promise<CoppiceWorker> {
  if (isStandIn) {
    console.log('Model: a scripted stand-in with a made-up price.');
    console.log('For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY, or OPENAI_BASE_URL and CHAT_MODEL.');
  } else {
    console.log(`Model: ${model.modelId} (${model.provider}). It will be sent the messages and their images.`);
  }
  // Somebody is watching the reply, so a dead worker should be found out soon.
  const heartbeats = { heartbeatMs: 500, heartbeatTimeoutMs: 4000 };
  const worker = await createWorker({ agents: [support], prices, store, taskQueue, ...heartbeats });
  console.log(`The worker is ready.${worker.uiUrl ? ` Temporal's Web UI is at ${worker.uiUrl}` : ''}`);
  return worker;
}
