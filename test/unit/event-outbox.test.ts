// How a handle gets its events to the log when jobs do not write them.
import { expect, test } from '@jest/globals';
import { isFinished, nextTimer } from '../../workflows/core/machine.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { eventsOfAttempt } from '../../workflows/protocol/events.ts';
import { noUsage } from '../../workflows/protocol/usage.ts';
import { LoneHandle, replyOf, specOf } from '../support/lone-handle.ts';

const LOGGED = { isLogged: true };

/** The jobs that start now, each with the types of the events that it takes. */
function started(handle: LoneHandle) {
  const effects = handle.settle().filter((effect) => effect.type === 'startJob');
  return effects.map(({ job, scope }) => [job.name, ...(scope.log?.events ?? []).map(({ type }) => type)].join(' '));
}

function awake() {
  const handle = Object.assign(LoneHandle.root(), { writesLog: false }).spawn(specOf('peer'));
  expect(started(handle)).toEqual(['log child']);
  handle.finish(handle.jobs('log')[0], LOGGED);
  handle.verb('wake', { prompt: 'go' });
  expect(started(handle)).toEqual(['model turn']);
  return handle;
}

const calls = (length: number) => Array.from({ length }, () => ({ name: 'look', preview: '' }));

test('steps whose activities write their own events need no job for the log', () => {
  const handle = awake();
  handle.finish(handle.jobs('model')[0], replyOf({ calls: calls(1), ...LOGGED }));
  expect(started(handle)).toEqual(['tool']);
  handle.finish(handle.jobs('tool')[0], { kind: 'result', ref: 'r', bytes: 1, ...LOGGED });
  expect(started(handle)).toEqual(['model']);
  handle.finish(handle.jobs('model')[0], replyOf(LOGGED));
  expect(started(handle)).toEqual(['log result']);
});

test('what a worker of 0.1.0 did not write, the handle does, and calls wait until theirs is in the log', () => {
  const handle = awake();
  handle.finish(handle.jobs('model')[0], replyOf({ calls: calls(30) }));
  expect(started(handle)).toEqual([`log turn reset text model-call${' tool-call'.repeat(30)}`]);
  handle.finish(handle.jobs('log')[0], LOGGED);
  expect(started(handle)).toEqual(Array(30).fill('tool'));
  handle.finish(handle.jobs('tool')[0], { kind: 'result', ref: 'r', bytes: 1 });
  expect(started(handle)).toEqual(['log tool-result']);
});

test('a log that fails holds up no result, is tried again, and holds up a close only for a while', () => {
  const handle = awake();
  handle.finish(handle.jobs('model')[0], replyOf(LOGGED));
  const failOnce = () => {
    expect(started(handle)).toEqual(['log result']);
    handle.hear({ type: 'jobFailed', job: handle.jobs('log')[0].id, error: 'down', cancelled: false });
    handle.settle();
    handle.now = nextTimer(handle.h) ?? handle.now;
    handle.hear({ type: 'timer' });
  };
  for (let failures = 0; failures < 9; failures++) failOnce();
  expect(VIEWS['coppice.progress'](handle.h, {}).result).toMatchObject({ status: 'done' });
  const { now } = handle;
  handle.verb('close', {});
  for (let failures = 0; failures < 7; failures++) failOnce();
  handle.settle();
  expect(isFinished(handle.h)).toBe(true);
  expect(handle.now - now).toBe(31_500);
});

test('a log that keeps failing does not let the record grow without end', () => {
  const handle = awake();
  for (let turn = 1; turn <= 100; turn++) {
    handle.finish(handle.jobs('model')[0], replyOf());
    handle.settle();
    handle.hear({ type: 'jobFailed', job: handle.jobs('log')[0].id, error: 'down', cancelled: false });
    handle.verb('wake', { prompt: 'x'.repeat(16_000) });
    handle.settle();
    handle.now = nextTimer(handle.h)!;
    handle.hear({ type: 'timer' });
  }
  expect(JSON.stringify(handle.h.log).length).toBeLessThan(600_000);
  expect(VIEWS.trace(handle.h, undefined).join()).toMatch(/gave up \d+ events/);
});

test('a result waits until the store knows where the transcript ends, if the model call did not say so', () => {
  const handle = awake();
  const result = () => VIEWS['coppice.progress'](handle.h, {}).result;
  handle.finish(handle.jobs('model')[0], replyOf());
  const [{ scope }] = handle.settle().filter((effect) => effect.type === 'startJob');
  expect([result(), scope.log.position]).toEqual([null, { head: handle.h.head, unsaved: [] }]);
  handle.finish(handle.jobs('log')[0], LOGGED);
  expect(result()).toMatchObject({ status: 'done' });
});

test('the posts of an interrupted first reply go back to the inbox, and not into the transcript too', () => {
  const handle = LoneHandle.root().spawn(specOf('peer'));
  handle.verb('post', { text: 'news' });
  handle.verb('wake', { prompt: 'go' });
  handle.settle();
  handle.verb('interrupt', {});
  const text = { text: 'So', bytes: 2 };
  handle.finish(handle.jobs('model')[0], { ...replyOf(LOGGED), kind: 'failed', error: 'aborted', text });
  const [partial] = handle.jobs('partial');
  expect(partial.input).toMatchObject({ unsaved: [{ user: { text: 'go' } }] });
  handle.finish(partial, { text });
  expect(VIEWS.snapshot(handle.h, undefined)).toMatchObject({ inbox: [{ text: 'news' }], lastResult: { text: 'So' } });
});

test('a try that fails before it reaches the model takes back what a lost try had written', () => {
  const job: any = { entry: 'e', attempt: { number: 1 } };
  const retry: any = { kind: 'retry', usage: noUsage(), afterMs: 1, error: 'MCP is down' };
  const types = (isStreamed) => eventsOfAttempt(job, retry, isStreamed, 0).map(({ type }) => type);
  expect([types(true), types(false)]).toEqual([['retry'], ['reset', 'retry']]);
});
