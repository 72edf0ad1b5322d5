// Background work, steers and wakes at a date, at moments that a server cannot be made to hit.
import { describe, expect, test } from '@jest/globals';
import { createHandle } from '../../workflows/core/create.ts';
import { nextTimer } from '../../workflows/core/machine.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { whole } from '../../workflows/protocol/text.ts';
import { times } from '../support/agents.ts';
import { LoneHandle, NOW, replyOf, specOf } from '../support/lone-handle.ts';

const HAND = specOf('hand');
const RESULT = { kind: 'result', ref: 'ref', bytes: 9 };
const ASKS = { kind: 'suspended', question: { kind: 'approval', prompt: 'Sure?' } };
const plain = (name: string) => ({ name, preview: '' });
const away = (name: string) => ({ ...plain(name), background: true });
const taskOf = (more = {}) => ({ agent: 'hand', prompt: whole('go'), ...more });
const starts = (effects) => effects.filter(({ type }) => type === 'startChild');

function wake(handle: LoneHandle, input: object = {}) {
  const record = handle.verb('wake', { prompt: 'go', ...input });
  handle.settle();
  return record.reply;
}

function lead(context = {}): LoneHandle {
  const handle = LoneHandle.root({ context }).spawn(specOf('lead'));
  wake(handle);
  return handle;
}

function finish(handle: LoneHandle, name, outcome: object, index = 0) {
  handle.finish(handle.jobs(name)[index], outcome);
  return handle.settle();
}

const reply = (handle: LoneHandle, calls: object[] = [], team = [HAND]) =>
  finish(handle, 'model', replyOf({ calls, team }));

/** What the model call in flight is told of its last calls. */
const told = (handle: LoneHandle): string[] =>
  (handle.jobs('model')[0].input as any).unsaved
    .flatMap(({ results = [] }) => results)
    .map(({ error, task }) => error ?? task?.text.text);

function delegated(budget: object): LoneHandle {
  const parent = lead();
  const [start] = starts(reply(parent, [{ ...plain('task'), task: taskOf() }], [specOf('hand', { budget })]));
  parent.hear({ type: 'childStarted', child: start.child });
  const child = new LoneHandle(createHandle(start.input, NOW), parent);
  child.settle();
  return child;
}

describe("a task's last model call", () => {
  test('waits for all the results, also if it follows calls', () => {
    const hand = delegated({ maxTurns: 2 });
    reply(hand, [away('export')]);
    expect(hand.jobs('model')).toEqual([]);
    finish(hand, 'tool', RESULT);
    reply(hand);
    expect(hand.h.results[0].outcome.status).toBe('done');
  });

  test('is still made if all that it waited for was stopped', () => {
    const hand = delegated({ maxTurns: 3 });
    reply(hand, [away('export')]);
    reply(hand, [plain('task_stop')]);
    finish(hand, 'tool', { kind: 'control', control: { verb: 'stop', id: 'export#1' } }, 1);
    finish(hand, 'tool', RESULT);
    expect(told(hand)).toEqual(['export#1 is stopped.']);
  });
});

describe('a steer', () => {
  test.each([
    ['a background task', { kind: 'delegated', spec: HAND, task: taskOf({ background: true }) }],
    ['a task_stop', { kind: 'control', control: { verb: 'stop', id: 'export#1' } }],
  ])('that comes while hooks look at %s keeps it from being carried out', (_, outcome) => {
    const handle = lead();
    reply(handle, [away('export'), plain('built-in')]);
    wake(handle, { ifBusy: 'steer' });
    const effects = finish(handle, 'tool', outcome);
    expect(effects.filter(({ type }) => type === 'startChild' || type === 'cancelJob')).toEqual([]);
    expect(told(handle)[1]).toMatch(/^Not run: a new message came first/);
  });

  test('is refused if it would move calls to a background that is full', () => {
    const handle = lead();
    const replies = times(LIMITS.backgroundCalls + 1, () => {
      reply(handle, [plain('pay')]);
      finish(handle, 'tool', ASKS);
      return wake(handle, { ifBusy: 'steer' });
    });
    expect(replies.slice(-2)).toMatchObject([{ ok: true }, { ok: false, limit: 'backgroundCalls' }]);
  });
});

describe('a child in the background has the context that its call began with', () => {
  const ann = { user: 'ann' };
  const bob = { context: { user: 'bob', isAdmin: true } };

  test.each([{}, { background: true }])('after an approval that a steer has passed, with %j', (more) => {
    const handle = lead(ann);
    reply(handle, [plain('task')]);
    finish(handle, 'tool', ASKS);
    const { id } = handle.h.turn.pending.outcome.pending;
    wake(handle, { ifBusy: 'steer', ...bob });
    handle.verb('answer', { id, ok: true });
    handle.settle();
    const [start] = starts(finish(handle, 'tool', { kind: 'delegated', spec: HAND, task: taskOf(more) }));
    expect(start.input.context).toEqual(ann);
  });

  test.each([{}, { background: true }])('after a slow onSpawn, with %j', (more) => {
    const handle = lead(ann);
    reply(handle, [{ ...plain('task'), task: taskOf(more) }], [specOf('hand', { hooks: ['onSpawn'] })]);
    wake(handle, { ifBusy: 'steer', ...bob });
    handle.now += 3000;
    handle.hear({ type: 'timer' });
    handle.settle();
    reply(handle);
    expect(handle.h.context).toEqual(bob.context);
    expect(starts(finish(handle, 'onSpawn', {}))[0].input.context).toEqual(ann);
  });
});

test('task_wait waits for a task of the same reply that hooks are still looking at', () => {
  const handle = lead();
  reply(handle, [plain('task'), plain('task_wait')]);
  finish(handle, 'tool', { kind: 'control', control: { verb: 'wait' } }, 1);
  finish(handle, 'tool', { kind: 'delegated', spec: HAND, task: taskOf({ background: true }) });
  expect(handle.h.turn.calls.map(({ stage }) => stage)).toEqual(['done', 'waiting']);
});

test.each(['Export#1', 'export#0'])('task_stop does not say that %s has ended while export#1 runs', (id) => {
  const handle = lead();
  reply(handle, [away('export'), plain('task_stop')]);
  finish(handle, 'tool', { kind: 'control', control: { verb: 'stop', id } });
  expect(told(handle)[1]).toBe(`"${id}" is no background task of yours. You have: export#1.`);
});

test('a wake that is due when the inbox has no room waits for the turn to end, and holds up no other', () => {
  const handle = lead();
  const at = (ms: number) => new Date(NOW + ms).toISOString();
  const prompt = 'x'.repeat(LIMITS.inboxItemBytes + 1);
  expect(wake(handle, { prompt, at: at(1000) })).toEqual({ ok: true });
  wake(handle, { at: at(5000) });
  handle.now += 1000;
  handle.hear({ type: 'timer' });
  expect(nextTimer(handle.h)).toBe(NOW + 5000);
  reply(handle);
  expect(handle.jobs('stash')).toMatchObject([{ input: { text: prompt } }]);
  expect([handle.h.turn.number, handle.h.wakes.length]).toEqual([2, 1]);
});

test('a deadline aborts a tool in the background of an idle handle', () => {
  const handle = LoneHandle.root().spawn(specOf('lead', { budget: { maxWallMs: 5000 } }));
  wake(handle);
  reply(handle, [away('export')]);
  reply(handle);
  handle.now = nextTimer(handle.h);
  handle.hear({ type: 'timer' });
  expect([handle.now - NOW, handle.settle()]).toEqual([5000, [{ type: 'cancelJob', job: handle.jobs('tool')[0].id }]]);
});

test('a call that the background has no room for is not run', () => {
  const handle = lead();
  reply(
    handle,
    times(LIMITS.backgroundCalls + 1, () => away('export')),
  );
  expect(handle.jobs('tool')).toHaveLength(LIMITS.backgroundCalls);
  expect(told(handle).at(-1)).toMatch(/^Not run: .*\(backgroundCalls\)/);
});

test("a steer gives a retried model call a new entry, so that a lost attempt's reply is not taken for it", () => {
  const handle = lead();
  const entryOf = () => (handle.jobs('model')[0].input as any).entry;
  const first = entryOf();
  wake(handle, { ifBusy: 'steer' });
  const attempt = { number: 2, model: 0, failures: 1 };
  finish(handle, 'model', { kind: 'retry', usage: replyOf().usage, attempt, afterMs: 0, error: 'lost' });
  expect(entryOf()).not.toBe(first);
});

test('a tool that ends after an interrupt of all sets no wake', () => {
  const handle = lead();
  reply(handle, [away('remind')]);
  handle.verb('interrupt', { all: true });
  finish(handle, 'tool', { ...RESULT, wakes: [{ prompt: 'later', at: new Date(NOW + 1000).toISOString() }] });
  expect(handle.h.wakes).toEqual([]);
});

test('a task does not end on a reply that does not fit its schema, though its background work was stopped', () => {
  const hand = delegated({});
  reply(hand, [away('export')]);
  reply(hand, [plain('task_stop')]);
  finish(hand, 'tool', { kind: 'control', control: { verb: 'stop', id: 'export#1' } }, 1);
  finish(hand, 'model', replyOf({ correction: 'That does not fit' }));
  finish(hand, 'tool', RESULT);
  expect(hand.jobs('model')).toHaveLength(1);
});

test("a task's turn goes on after an answer while its background work is open", () => {
  const hand = delegated({});
  reply(hand, [away('export')]);
  reply(hand);
  finish(hand, 'tool', RESULT);
  expect(hand.jobs('model')).toMatchObject([{ input: { unsaved: [{ notices: [{ id: 'export#1' }] }] } }]);
});
