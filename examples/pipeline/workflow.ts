// An ordinary Temporal workflow, which gives the agents' part of its work to a tree.
import { continueAsNew, defineQuery, proxyActivities, setHandler, workflowInfo } from '@temporalio/workflow';
import { openTree } from 'coppice/workflows';
import type * as activities from './activities.ts';
import type { extract } from './extract.ts';

const { nextBatch, keepRows, writeDraft, publishDraft, discardDraft } = proxyActivities<typeof activities>({
  startToCloseTimeout: '10m',
  heartbeatTimeout: '15s',
  retry: { maximumAttempts: 4 },
});

export interface Job {
  folder: string;
  csv: string;
  maxUsd: number;
}

export interface Progress {
  /** The last path of the last batch. */
  after: string;
  done: number;
  total: number;
  extracted: number;
  usd: number;
  /** The id of the tree, once it is asked for the sign-off. */
  askingTree?: string;
}

export interface Outcome extends Progress {
  status: 'written' | 'declined' | 'unchanged';
  rows: number;
  missing: number;
  isSpent: boolean;
}

export const progressQuery = defineQuery<Progress>('progress');

export async function pipeline(job: Job, earlier?: Progress): Promise<Outcome> {
  const progress = earlier ?? { after: '', done: 0, total: 0, extracted: 0, usd: 0 };
  setHandler(progressQuery, () => progress);
  const tree = await openTree({ budget: { maxUsd: Math.max(0, job.maxUsd - progress.usd) } });

  let isSpent = false;
  while (!isSpent) {
    const { documents, after, total, left } = await nextBatch(job.folder, progress.after);
    Object.assign(progress, { after, total, done: total - left - documents.length });
    const results = await Promise.all(
      documents.map(async ({ path, hash, text }) => {
        const result = await tree.task<typeof extract>('extract', text, { name: hash });
        progress.done++;
        progress.usd += result.usd ?? 0;
        if (result.status === 'done') progress.extracted++;
        if (result.limit === 'maxUsd') isSpent = true;
        return { path, hash, result };
      }),
    );
    await keepRows(results);
    if (left === 0) break;
    // The documents pass through the history, so a large folder takes several runs. Each gets the dollars that are left.
    if (!isSpent && workflowInfo().continueAsNewSuggested) {
      await tree.close();
      await continueAsNew<typeof pipeline>(job, progress);
    }
  }

  const { draft, rows, missing } = await writeDraft(job.folder, job.csv);
  let status: Outcome['status'] = 'unchanged';
  if (draft) {
    progress.askingTree = tree.id;
    const gap = missing ? `, missing: ${missing}${isSpent ? `, as the limit of $${job.maxUsd} was reached` : ''}` : '';
    const { ok } = await tree.ask({ name: 'sign-off', prompt: `Sign off ${draft}? (rows: ${rows}${gap})` });
    await (ok ? publishDraft(job.csv) : discardDraft(job.csv));
    status = ok ? 'written' : 'declined';
  }
  await tree.close();
  return { ...progress, status, rows, missing, isSpent };
}
