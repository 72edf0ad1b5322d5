// Records the histories and the store that test/unit/engines.test.ts checks every later version against.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { Coppice } from '../../client/index.ts';
import { quietLogs } from '../../worker/testing/quiet-logs.ts';
import { startTestWorker } from '../../worker/testing/test-worker.ts';
import { REPOSITORY } from '../support/command.ts';
import { crew } from '../support/crew.ts';
import { continueAsNew, familyOf } from '../support/histories.ts';
import { CONTINUE_OFTEN, startTemporal } from '../support/servers.ts';
import { recordedFile } from './releases.ts';

/** Temporal's default holds the host's name. */
const identity = 'recorder';
const dir = join(tmpdir(), `coppice-fixtures-${process.pid}`);
const store = join(dir, 'store.db');
const files = new Map<string, string | Buffer>();

type Scene = (coppice: Coppice, team: ReturnType<typeof crew>) => Promise<void>;

const ORDINARY: Record<string, Scene> = {
  async suspended(coppice) {
    await coppice.run('boss', 'note hand:pay', { id: 'suspended' });
  },
  async deadline(coppice) {
    await coppice.run('boss', 'pay', { id: 'deadline', budget: { maxWallMs: 3_600_000 } });
  },
  async 'mid-fan-out'(coppice, { callsTo, closed }) {
    const budget = { maxTokens: 100_000, maxToolCalls: 20 };
    await coppice.start({ id: 'mid-fan-out', agent: 'boss', prompt: 'hand:say hand:hold hand:hold', budget });
    while (callsTo('hold').length < 2 || closed.length < 1) await sleep(25);
  },
};

const CONTINUING: Record<string, Scene> = {
  async continued(coppice) {
    const tree = await coppice.start({ id: 'continued' });
    const hand = await tree.spawn('hand', { budget: { maxToolCalls: 20 } });
    await hand.wake('note pay');
    await hand.wait();
    await hand.post({ text: 'for the next turn' });
    for (const id of ['continued', 'continued/hand.1']) await continueAsNew(coppice.client, id);
    await tree.list();
  },
};

async function record(scenes: Record<string, Scene>, settings?: string[]) {
  const { address, stop } = await startTemporal({ settings });
  const team = crew();
  const connection = Connection.lazy({ address });
  const client = new Client({ connection, identity });
  let stopWorker;
  try {
    stopWorker = await startTestWorker({ agents: team.agents, connection: { address }, store, temporal: { identity } });
    for (const [tree, scene] of Object.entries(scenes)) {
      await scene(new Coppice({ client }), team);
      for (const { workflowId, runs } of await familyOf(client, tree)) {
        const { history } = runs.at(-1)!;
        checkPortable(Buffer.from((history.constructor as any).encode(history).finish()));
        files.set(`${workflowId.replaceAll('/', '_')}.json`, `${JSON.stringify(JSON.parse(historyToJSON(history)))}\n`);
      }
    }
  } finally {
    await stopWorker?.();
    await connection.close();
    await stop();
  }
}

function checkPortable(bytes: Buffer) {
  const found = [`@${hostname()}`, REPOSITORY, dir].find((text) => bytes.includes(text));
  if (found) throw new Error(`A fixture would hold ${found}`);
  return bytes;
}

export async function recordHistories(version: string) {
  quietLogs();
  try {
    await record(ORDINARY);
    await record(CONTINUING, CONTINUE_OFTEN);
    files.set('store.db', checkPortable(await readFile(store)));
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
  await mkdir(recordedFile(version));
  for (const [name, content] of files) await writeFile(recordedFile(version, name), content);
}
