// npm run bench [-- names of rows] [--rounds=N] [--profile=DIR] [--against=VERSION]: Coppice, the floor, the peer and
// a release of Coppice take turns on one server.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { TUNING } from '../../worker/server/dev-server.ts';
import { releases } from '../release/releases.ts';
import { buildRelease } from '../support/released-build.ts';
import { startTemporal } from '../support/servers.ts';
import { chatRows } from './chat-rows.ts';

const { values, positionals } = parseArgs({
  options: { rounds: { type: 'string', default: '5' }, profile: { type: 'string' }, against: { type: 'string' } },
  allowPositionals: true,
});
const against = releases().find(({ version }) => version === values.against);
if (values.against && !against) throw new Error(`There is no release ${values.against}.`);
const released = against && pathToFileURL(join(await buildRelease(against), 'test/bench/coppice.js')).href;
const dir = await mkdtemp(join(tmpdir(), 'coppice-bench-'));
const server = await startTemporal();
const client = new Client({ connection: await Connection.connect({ address: server.address }) });
const FILES = { coppice: 'coppice.js', floor: 'floor.js', peer: 'peer/peer.js', released };
const processes = new Map();

async function messageFrom(child): Promise<any> {
  const done = new AbortController();
  const exit = once(child, 'exit', done).then(() => Promise.reject(new Error('A contender has exited')));
  return (await Promise.race([once(child, 'message', done), exit]).finally(() => done.abort()))[0];
}

async function start(name, file, args) {
  const profile = values.profile ? ['--cpu-prof', `--cpu-prof-dir=${join(values.profile, name.split(' ')[0])}`] : [];
  const child = fork(fileURLToPath(new URL(file, import.meta.url)), [server.address, ...args], {
    execArgv: ['--expose-gc', ...profile],
  });
  processes.set(name, child);
  await messageFrom(child);
  return child;
}

function send(child, work) {
  child.send(work);
  return messageFrom(child);
}

/**
 * Each contender has a process of its own. Its name may carry the size of the workflow cache, as in `coppice 100`.
 * `coppice with maxUsd` is the same process as `coppice`, under one more limit.
 */
async function ask(contender, work) {
  const [name, limits] = contender.split(' with ');
  if (!processes.has(name)) {
    const [kind, ...cache] = name.split(' ');
    await start(name, FILES[kind], [join(dir, `${name}.db`), ...cache]);
    // A worker in service is warm, and V8 needs some hundred steps to get there.
    for (let round = 0; round < 10; round++) await ask(name, { work: 'steps', steps: 20, bytes: 8 });
  }
  return send(processes.get(name), { ...work, limits });
}

/** Counts a workflow's runs and all its descendants'. */
async function historyOf(workflowId, runId?) {
  const handle = client.workflow.getHandle(workflowId, runId);
  const { historyLength, historySize, type } = await handle.describe();
  const total = { events: historyLength, bytes: historySize };
  // The peer's workflow has one run and no children, and a page of its history is too large for the client.
  if (type === 'steps') return total;
  const { events } = await handle.fetchHistory();
  const earlier = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  const children = events.flatMap(
    (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? [],
  );
  for (const [id, run] of [...(earlier ? [[workflowId, earlier]] : []), ...children.map((id) => [id])]) {
    const part = await historyOf(id, run);
    total.events += part.events;
    total.bytes += part.bytes;
  }
  return total;
}

/** The median round of each contender. */
async function measure(given, work, rounds = Number(values.rounds)) {
  // No release has the verb `task`.
  const ours = given.filter((name) => released && work.work !== 'tasks' && /^coppice( \d+)?$/.test(name));
  const names = [...given, ...ours.map((name) => name.replace('coppice', 'released'))];
  const runs = names.map(() => []);
  for (let round = 0; round < rounds; round++) {
    // The server slows as its database grows, so who goes first alternates.
    const order = round % 2 ? [...names.entries()].reverse() : names.entries();
    for (const [index, name] of order) runs[index].push(await ask(name, work));
  }
  const medians = runs.map((all) => all.sort((a, b) => a.ms - b.ms)[all.length >> 1]);
  for (const [index, run] of medians.entries()) {
    if (run.workflowId) Object.assign(run, await historyOf(run.workflowId));
    const history = run.events ? `, ${run.events} events, ${Math.round(run.bytes / 1024)} KiB` : '';
    console.log(
      `  ${names[index]}: ${Math.round(run.ms)} ms (${Math.round(run.cpuMs)} of CPU)${history}, process ${Math.round(run.rss / 2 ** 20)} MiB`,
    );
  }
  for (const index of ours.keys()) {
    const [now, then] = [medians[index], medians[given.length + index]];
    const figures = ['ms', 'cpuMs', 'events', 'bytes', 'heapBytes', 'firstMs', 'lastMs'].filter(
      (figure) => now[figure],
    );
    console.log(
      `  over ${against.version}: ${figures.map((figure) => `${figure} ${(now[figure] / then[figure]).toFixed(2)}`).join(', ')}`,
    );
  }
  return medians;
}

function ratio(what, value, target) {
  const met = target.atMost === undefined ? value >= target.atLeast : value <= target.atMost;
  const goal = target.atMost === undefined ? `at least ${target.atLeast}` : `at most ${target.atMost}`;
  console.log(`  => ${what}: ${Number(value.toPrecision(3))} (${goal}: ${met ? 'met' : 'MISSED'})`);
}

const chat = chatRows({ dir, rounds: Number(values.rounds), start, send, ratio });

const ROWS = {
  async steps() {
    const [ours, floor] = await measure(['coppice', 'floor'], { work: 'steps', steps: 50 }, 3 * Number(values.rounds));
    ratio("50 steps, time over the floor's", ours.ms / floor.ms, { atMost: 1.3 });
    ratio("events over the floor's", ours.events / floor.events, { atMost: 1.1 });
  },
  async money() {
    const names = ['coppice', 'coppice with maxUsd', 'coppice with allowance'];
    const [plain, capped, allowed] = await measure(names, { work: 'steps', steps: 50 }, 7 * Number(values.rounds));
    ratio('50 steps under an ample maxUsd, time over that without', capped.ms / plain.ms, { atMost: 1.03 });
    ratio('events added', capped.events - plain.events, { atMost: 0 });
    ratio('50 steps under an allowance, time over that without', allowed.ms / plain.ms, { atMost: 1.1 });
  },
  async peer() {
    const [ours, peer] = await measure(['coppice', 'peer'], { work: 'steps', steps: 100, bytes: 8192 });
    ratio("100 steps of 8 KB, time over the peer's", ours.ms / peer.ms, { atMost: 0.7 });
    ratio("history over the peer's", ours.bytes / peer.bytes, { atMost: 0.02 });
  },
  async oneCall() {
    const [ours, floor] = await measure(['coppice', 'floor'], { work: 'oneCall' }, 7 * Number(values.rounds));
    ratio("one model call, time over the floor's", ours.ms / floor.ms, { atMost: 2 });
  },
  async fanOut() {
    const [ours, floor] = await measure(['coppice', 'floor'], { work: 'fanOut', children: 64 });
    ratio("64 children, time over the floor's", ours.ms / floor.ms, { atMost: 1.5 });
    const [wide] = await measure(['coppice'], { work: 'fanOut', children: 640 }, 1);
    // The machine's speed drifts in that minute, so 64 are timed on both sides of it.
    const [after] = await measure(['coppice'], { work: 'fanOut', children: 64 });
    ratio('640 children over 64', (2 * wide.ms) / (ours.ms + after.ms), { atMost: 12 });
  },
  async tasks() {
    const [before] = await measure(['coppice'], { work: 'tasks', tasks: 100 });
    const [ours, floor] = await measure(['coppice', 'floor'], { work: 'tasks', tasks: 1000 });
    const [after] = await measure(['coppice'], { work: 'tasks', tasks: 100 });
    ratio("1,000 named tasks, time over the floor's", ours.ms / floor.ms, { atMost: 1.5 });
    ratio('1,000 named tasks over 100', (2 * ours.ms) / (before.ms + after.ms), { atMost: 12 });
  },
  async trees() {
    const [ours, floor] = await measure(['coppice', 'floor'], { work: 'trees', trees: 100 });
    ratio("100 trees at once, throughput over the floor's", floor.ms / ours.ms, { atLeast: 0.7 });
  },
  async long() {
    const [ours] = await measure(['coppice'], { work: 'steps', steps: 2000 }, 1);
    ratio('the last 100 of 2,000 steps over the first 100', ours.lastMs / ours.firstMs, { atMost: 2 });
  },
  async suspended() {
    const [all, few] = await measure(['coppice 2000', 'coppice 100'], { work: 'suspended', handles: 1000 }, 1);
    ratio('1,000 suspended, events added in 10 s to 6 sampled workflows', all.growth, { atMost: 0 });
    ratio('KB of heap for each cached handle', all.heapBytes / 1e6, { atMost: 200 });
    ratio('heap with a cache of 100 over that with all cached', few.heapBytes / all.heapBytes, { atMost: 0.5 });
  },
  ...chat.rows,
};

try {
  const unknown = positionals.find((name) => !(name in ROWS));
  if (unknown) throw new Error(`There is no row ${unknown}. The rows are ${Object.keys(ROWS).join(', ')}.`);
  const { serverVersion } = await client.workflowService.getSystemInfo({});
  console.log(
    `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  console.log(`Temporal ${serverVersion} in memory, with ${TUNING.join(' ')}`);
  for (const name of positionals.length ? positionals : Object.keys(ROWS)) {
    console.log(name);
    await ROWS[name]();
  }
} finally {
  await Promise.all(
    [...processes.values()].map((child) => child.connected && (child.disconnect(), once(child, 'exit'))),
  );
  await chat.stop();
  await client.connection.close();
  await server.stop();
  await rm(dir, { recursive: true, force: true });
}
