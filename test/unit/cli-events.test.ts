import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ChatView } from '../../cli/chat/view.ts';
import { DeltaJoiner, eventLine } from '../../cli/event-lines.ts';
import { safe, SafePieces } from '../../cli/text.ts';
import type { TreeEvent } from '../../client/index.ts';

const plain = (_style: string, text: string): string => text;
const OWN = 'root/a.1';
const eventsOf = (...all: object[]) =>
  all.map(
    (fields, index) =>
      ({ cursor: `${index + 1}`, at: 'T', tree: 't', run: 'r', handle: OWN, turn: 1, ...fields }) as TreeEvent,
  );
const delta = (text: string, handle = OWN) => ({ type: 'text-delta', text, handle });
const usage = { input: 1, cacheRead: 0, cacheWrite: 0, output: 1, estimated: 0 };

const sly = 'a\n\u001b[2J\u009b\u202e';
const SLY_EVENTS = eventsOf(
  { type: 'turn', prompts: [sly] },
  delta(sly),
  { type: 'model-call', model: sly, usage, error: sly },
  { type: 'retry', cause: sly, until: 'T' },
  { type: 'tool-call', name: sly, input: { [sly]: sly } },
  { type: 'tool-progress', name: sly, value: sly },
  { type: 'tool-result', name: sly, output: sly },
  { type: 'tool-result', name: sly, background: sly },
  { type: 'request', request: { id: '1', kind: sly, prompt: sly } },
  { type: 'request-closed', id: '1', outcome: 'declined', by: sly, reason: sly },
  { type: 'result', handle: `${OWN}/b.1`, result: { status: 'error', error: sly, turns: 1, totalTokens: 2 } },
  { type: 'of-a-later-release' },
);

function viewed(events: TreeEvent[], sent?: string): string {
  let screen = '';
  const view = new ChatView(OWN, { text: (text) => (screen += text), line: (line) => (screen += `${line}\n`) }, plain);
  if (sent) view.expect(sent);
  for (const event of events) view.show(event);
  view.endLine();
  return screen;
}

test('text is as safe in pieces as it is whole, wherever it is cut', () => {
  const units = fc.constantFrom('\r', '\n', '\u001b', '[', '2J', '\ud83d', '\ude00', '\u202e', '');
  const pieces = fc.array(fc.array(units).map((some) => some.join('')));
  fc.assert(
    fc.property(pieces, (all) => {
      const stream = new SafePieces();
      const written = [...all.map((piece) => stream.next(piece)), stream.end()];
      // Each write is encoded by itself.
      expect(Buffer.concat(written.map((text) => Buffer.from(text)))).toEqual(Buffer.from(safe(all.join(''))));
    }),
  );
});

test('every event is one line with no control character', () => {
  for (const event of SLY_EVENTS) expect(eventLine(plain, event)).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(viewed(SLY_EVENTS)).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
});

test('handles that write at once get a line each, in the order of their last cursors', () => {
  const joiner = new DeltaJoiner();
  const thought = { type: 'reasoning-delta', text: 'hm' };
  const events = eventsOf(thought, delta('a'), delta('x', 'root/b.2'), delta('b'), { type: 'reset' }, delta('c'));
  const joined = [...events.flatMap((event) => joiner.add(event)), ...joiner.flush()];
  expect(joined.map((event) => eventLine(plain, event))).toEqual([
    '1 T t/a.1 reasoning-delta "hm"',
    '3 T t/b.2 text-delta "x"',
    '4 T t/a.1 text-delta "ab"',
    '5 T t/a.1 reset',
    '6 T t/a.1 text-delta "c"',
  ]);
});

test('a long reply is not held back whole', () => {
  expect(new DeltaJoiner().add(eventsOf(delta('x'.repeat(5_000)))[0])).toHaveLength(1);
});

test("a chat shows others' prompts and not its own, a reset only of text, and no sub-agent's text", () => {
  const events = eventsOf(
    { type: 'turn', prompts: ['mine', 'theirs'] },
    { type: 'reset' },
    delta('half'),
    { type: 'reset' },
    { type: 'child', child: `${OWN}/b.1` },
    delta('inner', `${OWN}/b.1`),
    { type: 'tool-call', handle: `${OWN}/b.1`, name: 'read', input: {} },
    { type: 'tool-call', handle: 'root/a.10', name: 'foreign', input: {} },
    delta('whole'),
  );
  expect(viewed(events, 'mine').split('\n')).toEqual([
    'user',
    '  │ theirs',
    'half',
    '· that text is dropped, and the reply starts again',
    '· started b.1',
    '· b.1: read {}',
    'whole',
    '',
  ]);
});
