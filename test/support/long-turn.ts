import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { z } from 'zod';
import { agent, tool } from '../../activities/index.ts';
import { scriptedModel } from '../../worker/testing/scripted-model.ts';
import { harness } from './harness.ts';
import { familyOf } from './histories.ts';

/** Runs one turn of `steps` tool calls with 8 KB results, and measures what it left in Temporal and in the store. */
export async function longTurn(steps: number) {
  let done = 0;
  const read = tool({
    description: 'Read a page',
    inputSchema: z.object({ page: z.number() }),
    execute: () => (done++, randomBytes(4096).toString('hex')),
  });
  const model = scriptedModel(({ results }) => {
    // Kept, the calls would hold every transcript that was ever sent.
    model.calls.length = 0;
    return done < steps ? { toolCalls: [{ name: 'read', input: { page: done } }] } : `${results.length} pages`;
  });
  const reader = agent('reader', { does: 'reads', model, tools: { read }, budget: { maxTurns: steps + 1 } });
  const { coppice, client, store, stopWorker } = await harness({ agents: [reader], heartbeatMs: 500 });

  const result = await coppice.run('reader', 'Read the book');

  await stopWorker();
  let historyBytes = 0;
  let runCount = 0;
  for (const { workflowId, runs } of await familyOf(client, result.tree)) {
    for (const { runId } of runs)
      historyBytes += (await client.workflow.getHandle(workflowId, runId).describe()).historySize!;
    runCount += runs.length;
  }
  return { result, runCount, historyBytes, bytes: historyBytes + statSync(store).size };
}
