import { expect, test } from '@jest/globals';
import { VIEWS } from '../../workflows/core/views.ts';
import { LoneHandle, replyOf, specOf } from '../support/lone-handle.ts';

/** Stops a turn by the verb, and fails the save that follows. */
function unsaved(verb: 'interrupt' | 'close', reply?: object) {
  const peer = LoneHandle.root({ shutdownMs: 0 }).spawn(specOf('peer'));
  const fail = (name) => peer.hear({ type: 'jobFailed', job: peer.jobs(name)[0].id, error: 'down', cancelled: false });
  peer.verb('wake', { prompt: 'go' });
  peer.settle();
  if (reply) peer.finish(peer.jobs('model')[0], replyOf(reply));
  peer.settle();
  peer.verb(verb, {});
  fail('model');
  fail('partial');
  fail('save');
  const { inbox, storeFault } = VIEWS.snapshot(peer.h, undefined);
  return { inbox, storeFault, transcript: VIEWS['coppice.transcript'](peer.h, undefined).unsaved };
}

test('a prompt that could not be saved waits for the next turn', () => {
  expect(unsaved('interrupt')).toMatchObject({ inbox: [{ text: 'go' }], storeFault: 'down', transcript: [] });
});

test('on a handle that closes, it stays in the transcript', () => {
  expect(unsaved('close')).toMatchObject({ inbox: [], transcript: [{ user: { text: 'go' } }] });
});

test("a correction that could not be saved is not taken for a caller's prompt", () => {
  expect(unsaved('interrupt', { correction: 'again' })).toMatchObject({ inbox: [], transcript: [] });
});
