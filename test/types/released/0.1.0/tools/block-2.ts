import { agent, suspend } from 'coppice';
import { createWorker } from 'coppice/worker';

await createWorker({
  agents: [agent('assistant', { does: 'helps' })],
  beforeTool({ name }, { context }) {
    if (context.readOnly && name.startsWith('write')) return { deny: 'this tenant is read-only' };
    if (name === 'send_email') return suspend({ prompt: 'Send this email?' });
  },
});
