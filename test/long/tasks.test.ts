import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { scripted, times } from '../support/agents.ts';
import { cleanEnv, launch, REPOSITORY } from '../support/command.ts';
import { harness, until } from '../support/harness.ts';
import { runsOf } from '../support/histories.ts';

const COUNT = 2000;
const TIMEOUT_MS = 1_200_000;

test(
  '2,000 named tasks finish under one root, and a script that is killed halfway and run again pays for each once',
  async () => {
    const reader = scripted('reader', ({ prompt }) => `read ${prompt}`);
    const { coppice, client, address, taskQueue } = await harness({ agents: [reader] });
    const id = randomUUID();
    const args = [
      join(REPOSITORY, 'test/long/tasks-script.mjs'),
      JSON.stringify({ address, taskQueue, id, count: COUNT }),
    ];
    const script = () => launch(process.execPath, args, REPOSITORY, cleanEnv());
    const { calls } = reader.model;
    const startedAt = Date.now();

    const first = script();
    await until(() => calls.length >= COUNT / 2 || first.child.exitCode !== null, TIMEOUT_MS);
    first.child.kill('SIGKILL');
    expect(await first.ended).toEqual({ code: null, stdout: '', stderr: '' });
    const paidBefore = calls.length;
    const { code, stdout, stderr } = await script().ended;

    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(JSON.parse(stdout)).toEqual(times(COUNT, (index) => `read file ${index}`));
    expect(calls).toHaveLength(COUNT);
    const root = await coppice.tree(id).root.snapshot();
    expect([root.usageTotal, root.tasks]).toEqual([20 * COUNT, undefined]);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    const runs = (await runsOf(client, id)).length;
    console.log(`The kill came after ${paidBefore} model calls. All took ${seconds} s, and ${runs} runs of the root.`);
  },
  TIMEOUT_MS,
);
