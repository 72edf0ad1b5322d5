// The worker's options. The `coppice` command reads them too, with --file.
import { fileURLToPath } from 'node:url';
import type { CreateWorkerOptions } from 'coppice/worker';
import * as activities from './activities.ts';
import { extract } from './extract.ts';

export default {
  agents: [extract],
  // Dollars for a million tokens. Well-known models have a price already; add any other here.
  prices: { 'stand-in': { input: 0.1, output: 0.4 } },
  temporal: { workflowsPath: fileURLToPath(new URL('workflow.ts', import.meta.url)), activities },
} satisfies CreateWorkerOptions;
