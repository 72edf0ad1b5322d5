// Shows a running pipeline's progress, and puts its request to the person.
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { WorkflowHandle } from '@temporalio/client';
import type { Coppice, Request } from 'coppice/client';
import { confirm, say, shellWord, showProgress } from './terminal.ts';
import type { Outcome, pipeline, Progress } from './workflow.ts';

const COPPICE = join(createRequire(import.meta.url).resolve('coppice/package.json'), '../dist/cli/main.js');
const AGENTS = fileURLToPath(new URL('agents.ts', import.meta.url));

function showRequest({ tree, id, prompt }: Request): void {
  const [coppice, agents] = [COPPICE, AGENTS].map((file) => shellWord(relative('.', file)));
  // With --detach the command runs no activity, so the next run is the one that finishes the pipeline.
  const answer = `node ${coppice} answer ${tree} ${id} --file ${agents} --detach`;
  say(`Request ${id}: ${prompt}`);
  say(`To approve: ${answer} --yes`);
  say(`To decline: ${answer} --no`);
}

/** Undefined if the pipeline goes on without us: nobody is here to answer, or `signal` has aborted. */
export async function follow(
  coppice: Coppice,
  workflow: WorkflowHandle<typeof pipeline>,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  while ((await workflow.describe()).status.name === 'RUNNING') {
    if (signal.aborted) return undefined;
    // A query can fail while the workflow continues as new, or a dead worker is found out.
    const progress = await workflow.query<Progress>('progress').catch(() => undefined);
    if (progress?.total) showProgress(`${progress.done} of ${progress.total} files, $${progress.usd.toFixed(4)}`);

    const [request] = progress?.askingTree ? await coppice.tree(progress.askingTree).requests() : [];
    if (request) {
      showRequest(request);
      const ok = await confirm('Approve?', signal);
      if (ok === undefined) return undefined;
      const reply = await coppice.tree(request.tree).answer({ id: request.id, ok });
      if (!reply.ok) say(`That answer was not taken: ${reply.error}`);
    }
    await sleep(500);
  }
  return workflow.result();
}
