import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { createRoot } from '../../workflows/core/create.ts';
import { jsonBytes, utf8Bytes, whole } from '../../workflows/protocol/text.ts';
import { childSummary, detailsOf } from '../../workflows/shell/details.ts';
import { code } from '../../workflows/shell/markdown.ts';

const awkward = fc.string({
  unit: fc.constantFrom('`', '```', '\n', '"', '\\', '*', ' ', 'a', '語', '😀', '\ud83d', '\u202e', '\0'),
  maxLength: 300,
  size: 'max',
});
const seeded = { seed: 1, numRuns: 300 };

test('any text becomes one span, on one line, that it cannot close', () => {
  const property = fc.property(awkward, (text) => {
    const shown = code(`a${text}`, 100);
    const [, fence, inside] = /^(`+)([^`].*[^`]|a)\1$/u.exec(shown)!;
    expect(inside).not.toContain(fence);
    expect(inside).not.toMatch(/[\p{Cc}\p{Cf}\p{Cs}]/u);
    expect(utf8Bytes(shown)).toBeLessThanOrEqual(100);
  });
  fc.assert(property, seeded);
});

test('a character that reorders text is shown, and a cut is announced', () => {
  expect(code('pay \u202e001', 100, ' cut')).toBe('`pay \\u202e001`');
  expect(code('a'.repeat(100), 20, ' cut')).toBe('`aaaaaaaaaaaa…` cut');
});

test("a summary fits Temporal's limit", () => {
  const property = fc.property(awkward, (text) => {
    const input = { agent: { name: 'a'.repeat(48) }, task: { prompt: whole(text) } };
    expect(jsonBytes(childSummary(input as never))).toBeLessThanOrEqual(200);
  });
  fc.assert(property, seeded);
});

test("the details of a crowded handle fit Temporal's limit and say what they leave out", () => {
  const long = 'x '.repeat(5000);
  const many = <T>(item: T) => Array.from({ length: 50 }, () => item);
  const h = createRoot('tree', 'run', { agent: 'a', prompt: 'Go' }, 0);
  const tool = { name: long, input: long };
  const request = { id: 'id', tree: 'tree', handle: long, kind: long, prompt: long, tool, url: long, data: long };
  h.turn!.calls = many({ name: long, preview: long, round: 0, stage: 'suspended', request });
  h.turn!.calls.push(...many({ name: long, preview: long, round: 0, stage: 'running' as const }));
  h.turn!.text = whole(long);
  h.inbox = many({ from: long, channel: long, text: whole(long) });
  h.refusals = many({ verb: 'post', error: long, at: new Date(0).toISOString() });

  const details = detailsOf(h);
  expect(utf8Bytes(details)).toBeLessThan(20_000);
  for (const notice of ['Cut short', 'More requests', 'and 42 more']) expect(details).toContain(notice);
});
