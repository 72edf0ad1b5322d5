import { expect, test } from '@jest/globals';
import { answerSummary, answerText, snapshotText, treeLines } from '../../cli/render.ts';
import { blankSurvey } from '../../workflows/protocol/blanks.ts';
import type { Snapshot } from '../../workflows/protocol/types.ts';

const plain = (_style: string, text: string): string => text;
const sly = 'a\n\u001b[2J';
const shown = 'a \\u001b[2J';
const snapshot = {
  ...blankSurvey('root', 'run').snapshot,
  state: 'running',
  background: [sly, 'b.2', 'b.3', 'b.4', 'b.5'],
  tasks: { running: 8, queued: 1200 },
  wakes: [{ at: '2030-01-31T09:00:00.000Z', prompt: sly }, { at: '2031-01-31T09:00:00.000Z' }],
  waitingFor: { kind: 'worker', taskQueue: sly, tool: 'render' },
} as Snapshot;

test('show has a row for each piece of work, in which text stays text', () => {
  expect(snapshotText(plain, 't', snapshot).split('\n')).toEqual(
    expect.arrayContaining([
      `Waits for   a worker on the task queue ${shown} to run render`,
      `Background  ${shown}`,
      'Background  b.5',
      'Tasks       8 tasks running, 1,200 queued',
      `Wake        2030-01-31T09:00:00.000Z: ${shown}`,
      'Wake        2031-01-31T09:00:00.000Z',
    ]),
  );
});

test("the tree has that work on the handle's line", () => {
  expect(treeLines(plain, 't', [snapshot])[0]!.split('  ')).toEqual([
    't',
    `running, waits for a worker on the task queue ${shown} to run render`,
    '0 tokens, 0 tool calls',
    `in the background: ${shown}, b.2, b.3 and 2 more; 8 tasks running, 1,200 queued; wakes at 2030-01-31T09:00:00.000Z`,
  ]);
});

test("an answer's text stays text", () => {
  const answer = { id: 'r', ok: false, by: sly, reason: sly, data: sly };
  expect(answerSummary(plain, answer)).toBe(`declined by ${shown}: ${shown}`);
  expect(answerText(answer)).toBe('a\n\\u001b[2J');
});
