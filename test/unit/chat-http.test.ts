import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { StepText } from '../../client/http/chat/step-text.ts';
import { eventStream, readJson } from '../../client/http/exchange.ts';

const posting = (body, headers = {}) =>
  new Request('http://127.0.0.1/chat', {
    method: 'POST',
    headers: { 'content-type': 'application/json; charset=utf-8', ...headers },
    body,
    duplex: 'half',
  } as RequestInit);

describe('readJson', () => {
  test('counts bytes, and takes a body of just the limit', async () => {
    expect(await readJson(posting('"éé"'), 6)).toBe('éé');
    await expect(readJson(posting('"éé"'), 5)).rejects.toMatchObject({ status: 413 });
  });

  test.each([
    ['a true content-length', { 'content-length': '1000000' }, 1],
    ['a false content-length', { 'content-length': '5' }, 14],
    ['no content-length', {}, 14],
  ])('stops reading an endless body with %s', async (_, headers, most) => {
    let pulls = 0;
    const body = new ReadableStream({ pull: (out) => (pulls++, out.enqueue(new Uint8Array(100).fill(32))) });

    await expect(readJson(posting(body, headers), 1000)).rejects.toMatchObject({ status: 413 });

    expect(pulls).toBeLessThanOrEqual(most);
  });
});

test('an event stream asks for one batch ahead of its reader, and tells its source when that leaves', async () => {
  let made = 0;
  let gone!: AbortSignal;
  async function* batches(signal) {
    for (gone = signal; ;) yield [++made];
  }
  const reader = eventStream(batches, posting(''), {}).body!.getReader();

  await reader.read();
  expect(Buffer.from((await reader.read()).value!).toString()).toBe('data: 1\n\n');
  await new Promise(setImmediate);
  expect([made, gone.aborted]).toEqual([2, false]);
  await reader.cancel();
  expect(gone.aborted).toBe(true);
});

describe('StepText', () => {
  test('leaves a page with the text of the last try, however tries and reads fall', () => {
    const moves = fc.array(fc.constantFrom('a', 'b', 'ab', 'reset', 'read'), { maxLength: 20, size: 'max' });
    const showsLastTry = (moves: string[]) => {
      const step = new StepText(false);
      const chunks: any[] = [];
      for (const move of moves) {
        if (move === 'reset') step.reset();
        else if (move === 'read') chunks.push(...step.news());
        else step.add('text', move);
      }
      chunks.push(...step.end());

      const kept = chunks.filter(({ type, providerMetadata }) => type === 'text-end' && !providerMetadata);
      const shown = chunks.flatMap(({ id, delta }) => (kept.some((end) => end.id === id) && delta) || []);
      const written = moves.slice(moves.lastIndexOf('reset') + 1).filter((move) => move !== 'read');
      expect(shown.join('')).toBe(written.join(''));
    };
    fc.assert(fc.property(moves, showsLastTry), { seed: 1, numRuns: 1000 });
  });

  test('keeps the reasoning of a reply that is said anew without it', () => {
    const step = new StepText(true);
    step.add('reasoning', 'Hm');
    step.add('text', 'It');
    expect([...step.news()]).toHaveLength(4);

    step.reset();
    step.add('text', 'It is');

    expect([...step.end()]).toEqual([
      { type: 'text-delta', id: '2', delta: ' is' },
      { type: 'reasoning-end', id: '1' },
      { type: 'text-end', id: '2' },
    ]);
  });
});
