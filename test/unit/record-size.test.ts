// Temporal takes no payload over 2 MiB: not the record at continue-as-new, and not the input of a job.
import { createHash } from 'node:crypto';
import { expect, jest, test } from '@jest/globals';
import type { Effect } from '../../workflows/core/effects.ts';
import { INLINE, inlineBytesPerCall, LIMITS, WINDOWS } from '../../workflows/protocol/limits.ts';
import { requestIdOf } from '../../workflows/protocol/names.ts';
import { textOrRef, jsonBytes, whole } from '../../workflows/protocol/text.ts';
import { deflated, fits, recordOf } from '../../workflows/shell/carry.ts';
import { LoneHandle, replyOf, RUN, specOf } from '../support/lone-handle.ts';

jest.setTimeout(180_000);

/** A record below this is carried as it is. */
const PAYLOAD_BYTES = 1.9 * 1024 * 1024;
const TREE = 'ticket-0198c0de-0000-7000-8000-0123456789ab';
const WORKER = specOf('billing-specialist');
const CALLS = LIMITS.callsPerReply;
const ROOM = inlineBytesPerCall(CALLS);

let drawn = 0;
/** Never the same twice, and as hard to compress as base64 can be. */
const text = (bytes: number) =>
  createHash('shake128', { outputLength: Math.ceil(bytes) })
    .update(`${drawn++}`)
    .digest('base64')
    .slice(0, bytes);
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const uuid = () => text(36);

function expectToFit({ h }: LoneHandle, taken: Effect[] = []): void {
  expect(Math.max(jsonBytes(h), ...taken.map(jsonBytes))).toBeLessThan(PAYLOAD_BYTES);
}

/** A thousand children's accounts can take the record past that, but they differ in little. */
function expectToFitDeflated({ h }: LoneHandle, taken: Effect[]): void {
  expect(Math.max(jsonBytes(deflated(h)), ...taken.map(jsonBytes))).toBeLessThan(PAYLOAD_BYTES * 0.6);
}

function startTurn(handle: LoneHandle): Effect[] {
  handle.verb('wake', { prompt: text(INLINE.promptBytes) });
  return handle.settle();
}

function fillInbox(handle: LoneHandle, item: () => object): void {
  let reply;
  do reply = handle.verb('post', item()).reply;
  while (reply?.ok);
  expect(reply).toMatchObject({ limit: 'inboxBytes' });
}

/** A handle with the largest context and result, a full inbox, all the waiters that it takes and full windows. */
function laden(hooks: typeof WORKER.hooks = [], tree = TREE): LoneHandle {
  const context = { text: text(LIMITS.contextBytes - 20) };
  const root = LoneHandle.root(
    { context, inboxCap: 1e6, budget: { maxUsd: 1e6, maxTokens: 1e12, maxToolCalls: 1e9 } },
    tree,
  );
  const handle = root.spawn(specOf('support-coordinator', { hooks, budget: { maxConcurrent: CALLS } }));
  for (let turn = 0; turn <= WINDOWS.results; turn++) {
    startTurn(handle);
    const [answer, output] = [text(INLINE.resultBytes), JSON.stringify(text(INLINE.outputBytes - 4))];
    const reply = replyOf({ text: textOrRef(answer, 'ref', Infinity), output: textOrRef(output, 'ref', Infinity) });
    handle.finish(handle.jobs('model')[0], reply);
  }
  fillInbox(handle, () => ({ text: text(LIMITS.inboxItemBytes) }));
  for (let index = 0; index < LIMITS.waiters; index++) handle.verb('wait', { replyTo: uuid(), turn: 99 });
  for (let index = 0; index < WINDOWS.verbKeys; index++) handle.verb('post', { text: 'full' }, uuid());
  return handle;
}

function callTools(handle: LoneHandle, call: object): Effect[] {
  startTurn(handle);
  const calls = times(CALLS, () => ({ name: 'refund_the_order', preview: text(ROOM), ...call }));
  handle.finish(handle.jobs('model')[0], replyOf({ calls, team: [WORKER] }));
  return handle.settle();
}

function questionOf(handle: string, index: number) {
  const stored = { ref: `${handle}#99.${index}.0:request`, preview: text(ROOM / 2) };
  return { kind: 'approval', prompt: text(ROOM / 2), stored };
}

/** Each child reports usage and a request, as it does when it suspends. */
function suspendChildren(handle: LoneHandle, taken: Effect[]): void {
  for (const { child, input } of taken.filter((effect) => effect.type === 'startChild')) {
    const from = input.handle;
    const request = { id: requestIdOf(RUN, from, 1), tree: TREE, handle: from, ...questionOf(from, child) };
    const standing = { run: RUN, from, seq: 1, confirm: 1, slot: null, busy: true, parked: true, interrupts: 0 };
    const rest = { usage: replyOf().usage, returned: {}, asks: {}, verdicts: [], moreRequests: false, closed: false };
    handle.hear({ type: 'report', report: { ...standing, ...rest, requests: [{ request, passed: true }] } });
  }
}

function answerUntilRefused(handle: LoneHandle, ids: string[]): void {
  const replies = ids
    .slice(0, 8)
    .map((id) => handle.verb('answer', { id, ok: true, data: text(LIMITS.answerBytes - 10) }, id).reply);
  expect(replies.at(-1)).toMatchObject({ limit: 'heldAnswerBytes' });
}

test('a laden handle fits with 1,000 calls that all wait for an answer', () => {
  const handle = laden(['waitFor']);
  expectToFit(handle, callTools(handle, {}));
  for (const job of handle.jobs('tool')) {
    handle.finish(job, { kind: 'suspended', question: { ...questionOf(handle.h.id, job.owner.id), timeoutMs: 1e9 } });
  }
  expect(handle.jobs('waitFor')).toHaveLength(CALLS);
  expectToFit(handle, handle.settle());
  for (const job of handle.jobs('waitFor')) handle.finish(job, {});
  handle.settle();
  expect(handle.h.state).toBe('suspended');
  answerUntilRefused(handle, Object.keys(handle.h.offers));
  expectToFit(handle);
});

test('a laden handle fits with 1,000 delegated children that all wait for an answer', () => {
  const handle = laden();
  suspendChildren(handle, callTools(handle, { task: { agent: WORKER.name, prompt: whole(text(ROOM)) } }));
  expect(handle.h.children).toHaveLength(CALLS);
  const ids = times(8, (index) => requestIdOf(RUN, `${handle.h.id}/${WORKER.name}.${index + 1}`, 1));
  answerUntilRefused(handle, ids);
  expectToFitDeflated(handle, handle.settle());
});

test('a laden handle fits with 1,000 spawned children, and refuses one more', () => {
  const handle = laden();
  for (let index = 0; index < LIMITS.liveChildren; index++) handle.verb('spawn', { agent: WORKER.name }, uuid());
  expectToFit(handle);
  for (const job of handle.jobs('define')) handle.finish(job, { spec: WORKER });
  expectToFit(handle);
  suspendChildren(handle, handle.settle());
  expect(handle.h.children).toHaveLength(LIMITS.liveChildren);
  expect(handle.verb('spawn', { agent: WORKER.name }).reply).toMatchObject({ limit: 'liveChildren' });
  expectToFitDeflated(handle, handle.settle());
});

test('a handle that combines those, under the longest tree id, fits once it is deflated', () => {
  const handle = laden([], text(LIMITS.treeIdBytes));
  for (const { outcome } of handle.h.results)
    outcome.warnings = times(WINDOWS.warnings, () => text(INLINE.warningBytes));
  for (let index = 0; index < LIMITS.liveChildren; index++)
    handle.verb('spawn', { agent: WORKER.name }, text(LIMITS.keyBytes));
  for (const job of handle.jobs('define')) handle.finish(job, { spec: WORKER });
  suspendChildren(handle, handle.settle());
  callTools(handle, {});
  expect(handle.verb('wake', { context: { text: text(LIMITS.contextBytes - 20) } }).reply).toMatchObject({ ok: true });
  for (const job of handle.jobs('tool')) {
    handle.finish(job, { kind: 'suspended', question: { ...questionOf(handle.h.id, job.owner.id), timeoutMs: 1e9 } });
  }
  handle.settle();
  answerUntilRefused(
    handle,
    times(8, (index) => requestIdOf(RUN, handle.h.id, index + 1)),
  );

  const carried = deflated(handle.h);
  expect([fits(handle.h), fits(carried)]).toEqual([false, true]);
  expect(JSON.stringify(recordOf(carried)) === JSON.stringify(handle.h)).toBe(true);
});

test('a burst of spawns with the largest context is refused before it outgrows the record', () => {
  const root = LoneHandle.root();
  const input = { agent: WORKER.name, context: { text: text(LIMITS.contextBytes - 20) } };
  const replies = times(40, () => root.verb('spawn', input).reply);
  expectToFit(root);
  expect(replies.at(-1)).toMatchObject({ limit: 'heldContextBytes' });

  for (const job of root.jobs('define')) root.finish(job, { spec: WORKER });
  expect(root.verb('spawn', input).reply).toMatchObject({ limit: 'heldContextBytes' });
  suspendChildren(root, root.settle());
  expect(root.verb('spawn', input).reply).toBeUndefined();
});

test.each([
  ['large items', { text: '<'.repeat(LIMITS.inboxItemBytes) }],
  ['long labels', { text: '<'.repeat(700), from: '<'.repeat(200), channel: '<'.repeat(200) }],
])('an inbox of %s that grow when they are quoted fits in the model job', (_, item) => {
  const handle = LoneHandle.root({ inboxCap: 1e6 }).spawn(WORKER);
  fillInbox(handle, () => item);
  expect(handle.h.inbox.length).toBeGreaterThan(0);
  const taken = startTurn(handle);
  expect(handle.jobs('model')).toHaveLength(1);
  expectToFit(handle, taken);
});
