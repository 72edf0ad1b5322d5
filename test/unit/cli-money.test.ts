import { expect, test } from '@jest/globals';
import { budgetOf, extensionOf } from '../../cli/budget-flags.ts';
import { howToAnswer, howToExtend } from '../../cli/hints.ts';
import { resultSummary, snapshotText, treeLines } from '../../cli/render.ts';
import type { Result, Snapshot } from '../../workflows/protocol/types.ts';

const plain = (_style: string, text: string): string => text;
const result = { status: 'done', turn: 1, turns: 2, totalTokens: 1200, text: '' } as Result;
const model = { input: 1000, cacheRead: 0, cacheWrite: 0, output: 200, estimated: 0 };
const snapshot = {
  ...{ id: 'root', state: 'running', inbox: [], refusals: [], children: [], usageByModel: {} },
  ...{ usageTotal: 1200, poolTokens: null, toolCallsTotal: 0, turnsTotal: 0 },
} as unknown as Snapshot;

test('dollars are shown beside tokens when they are known, zero too', () => {
  expect(resultSummary(plain, result)).toBe('done (2 model calls, 1,200 tokens)');
  expect(resultSummary(plain, { ...result, usd: 0 })).toBe('done (2 model calls, 1,200 tokens, $0.00)');
  const line = (fields: Partial<Snapshot>) => treeLines(plain, 't', [{ ...snapshot, ...fields }])[0];
  expect(line({})).toMatch(/1,200 tokens, 0 tool calls$/);
  expect(line({ usdTotal: 0.0412, poolUsd: 1.5 })).toMatch('1,200 tokens, $0.0412 ($1.50 left), 0 tool calls');
  expect(line({ usdTotal: 2, poolUsd: -1 })).toMatch('$2.00 ($0.00 left)');
  expect(line({ usdTotal: 2, poolUsd: 1, state: 'closed' })).toMatch('$2.00, 0 tool calls');

  const text = snapshotText(plain, 't', {
    ...snapshot,
    usageByModel: { priced: model, local: model },
    usdByModel: { priced: 0.5 },
    children: [
      { id: 'root/a.1', usageTotal: 9, usdTotal: 0.25 },
      { id: 'root/a.2', usageTotal: 9 },
      { id: 'root/a.3' },
    ],
  });
  expect(text).toMatch(/priced: .* 200 output, \$0\.50\n.*local: .* 200 output\n/);
  expect(text).toMatch(/t\/a\.1: 9 tokens, \$0\.25\n.*t\/a\.2: 9 tokens\n.*t\/a\.3$/);
});

test('flags are laid over --budget, and time is given in seconds', () => {
  expect(budgetOf({})).toBeUndefined();
  expect(
    budgetOf({ budget: { maxUsd: 9, maxTokens: 5 }, maxUsd: 0, maxWall: 1.1, reserve: 0.1, whenSpent: 'suspend' }),
  ).toStrictEqual({
    maxUsd: 0,
    maxTokens: 5,
    maxWallMs: 1100,
    reserve: 0.1,
    whenSpent: 'suspend',
  });
  expect(budgetOf({ budget: 7, maxUsd: 1 })).toBe(7);
  expect(extensionOf({ maxToolCalls: 3 })).toStrictEqual({ maxToolCalls: 3 });
});

test('the hint to extend names the owner of the limit, and is left out where it would not work', () => {
  const hint = (limit: string, handle = 'root/a.1/b.2') =>
    howToExtend({}, { tree: 't', handle, limit, error: `${limit} (1) of root/a.1 is reached` });
  expect(hint('maxUsd')).toMatch(/ extend t\/a\.1 --max-usd 1$/);
  expect(hint('maxWallMs')).toMatch(/ --max-wall 600$/);
  expect(hint('maxUsd', 'root')).toMatch('--when-spent suspend');
  for (const limit of ['maxTurns', 'perTurn.maxUsd', 'allowance']) expect(hint(limit)).toBeUndefined();

  const request = { id: 'r', tree: 't', handle: 'root', kind: 'budget', prompt: '', data: { limit: 'maxTokens' } };
  expect(howToAnswer({}, request)).toMatch(/ extend t --max-tokens 50000$/);
  expect(howToAnswer({}, { ...request, kind: 'input' })).not.toMatch('extend');
  expect(howToAnswer({}, { ...request, data: null })).not.toMatch('extend');
});
