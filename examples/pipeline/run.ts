// `npm run example:pipeline [folder]`: runs a worker, and starts the folder's workflow or attaches to it.
import { readdir, realpath } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rootCause } from '@temporalio/common';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { Coppice } from 'coppice/client';
import { createWorker } from 'coppice/worker';
import { say } from './terminal.ts';
import type { Job, Outcome, pipeline } from './workflow.ts';
import options from './agents.ts';
import { model } from './extract.ts';
import { follow } from './follow.ts';
import { hashOf } from './rows.ts';
import { standIn } from './stand-in.ts';

const DOCS = fileURLToPath(new URL('../../docs', import.meta.url));

function refuse(problem: string): never {
  console.error(`error: ${problem}\nUsage: npm run example:pipeline [folder]`);
  process.exit(2);
}

function report({ csv }: Job, { status, rows, missing, isSpent, extracted, usd }: Outcome): void {
  say(`Documents extracted: ${extracted}, for $${usd.toFixed(4)}. Rows: ${rows}.`);
  if (status === 'written') say(`Wrote ${csv}`);
  else if (status === 'declined') say('Declined, so nothing was written. The rows are kept for the next run.');
  else say(rows ? `${csv} is up to date.` : 'There is nothing to write.');
  if (missing)
    say(`Missing: ${missing}${isSpent ? ', as the limit was reached' : ''}. Run again to pay only for those.`);
  if (missing) process.exitCode = 1;
}

const [given = DOCS, extra] = process.argv.slice(2);
if (extra !== undefined) refuse('give one folder. A path with spaces needs quotes.');
// npm moves to the package's folder; INIT_CWD is where the user typed the path.
const path = resolve(process.env.INIT_CWD ?? '.', given);
await readdir(path).catch(({ code }: NodeJS.ErrnoException) =>
  refuse(`${path} is not a folder that can be read (${code}).`),
);
const maxUsd = Number(process.env.PIPELINE_MAX_USD || 1);
if (!(maxUsd >= 0)) refuse('PIPELINE_MAX_USD must be a number of dollars, such as 2.50.');

const folder = await realpath(path);
const hash = hashOf(folder).slice(0, 8);
const job: Job = { folder, maxUsd, csv: join('.coppice', 'pipeline', `${basename(folder)}-${hash}.csv`) };
// The id lets a second run find the first. As a task queue, it keeps this worker from paying for another folder.
const id = `pipeline-${hash}`;

if (model === standIn) {
  say('Model: a scripted stand-in with a made-up price. It copies headings and first sentences.');
  say('For a real model, set ANTHROPIC_API_KEY, OPENAI_API_KEY, or OPENAI_BASE_URL and PIPELINE_MODEL.');
} else {
  say(`Model: ${model.modelId} (${model.provider}). It will be sent every document in ${folder}.`);
}

// At Ctrl-C, the worker gets to finish the calls that it is paying for.
const leaving = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => leaving.abort());
const logging = { filter: { core: 'ERROR', other: 'ERROR' } } as const;
Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging }, shutdownSignals: [] });

const worker = await createWorker({ ...options, taskQueue: id });
const coppice = await Coppice.connect();
try {
  const outcome = await worker.runUntil(async () => {
    const workflow = await coppice.client.workflow.start<typeof pipeline>('pipeline', {
      workflowId: id,
      workflowIdConflictPolicy: 'USE_EXISTING',
      taskQueue: id,
      args: [job],
    });
    return follow(coppice, workflow, leaving.signal);
  });
  if (outcome) report(job, outcome);
  else say('The pipeline waits. Run this again to go on with it.');
  if (leaving.signal.aborted) process.exitCode = 130;
} catch (error) {
  say(`The pipeline failed: ${rootCause((error as Error).cause) ?? (error as Error).message}`);
  process.exitCode = 1;
} finally {
  await coppice.close();
}
