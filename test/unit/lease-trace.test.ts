// Plays the worked trace of docs/architecture.md on the real core, and holds the page to it.
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { out } from '../../workflows/core/budget/leases.ts';
import { effects } from '../../workflows/core/effects.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { modelUsage } from '../../workflows/protocol/usage.ts';
import { LoneHandle, replyOf, specOf } from '../support/lone-handle.ts';

const PAGE = new URL('../../docs/architecture.md', import.meta.url);
/** With the prompt "go" and its framing, a first call reserves 300 and 900 tokens. */
const [ANN, BOB] = [specOf('ann', { outputCap: 33 }), specOf('bob', { outputCap: 633 })];

function play() {
  const root = LoneHandle.root({ budget: { maxTokens: 1000 } });
  const handles = { root, ann: root.spawn(ANN), bob: root.spawn(BOB) };
  const nameOf = (id: string) => /(\w+)\.\d+$/.exec(id)![1];
  const rows: string[][] = [];
  const last = new Map<string, string>();

  /** A message that says nothing new of the lease, as one about a slot does, is left out. */
  function note(who: string, parts: unknown[]) {
    const what = parts.filter(Boolean).join(', ');
    if (!(last.get(who) ?? '').startsWith(what))
      rows.push([who, what, `${root.h.usage.tokens}`, `${out(root.h, 'tokens')}`]);
    last.set(who, what);
  }

  function deliver(name: string, effect) {
    if (effect.type === 'order') {
      const { granted, tight, refused } = effect.order.leases.tokens;
      note(`root to ${nameOf(effect.to)}`, [
        granted && `granted ${granted}`,
        tight && 'recalled',
        refused && 'refused',
      ]);
      handles[nameOf(effect.to)].hear(effect);
    } else if (effect.type === 'report') {
      const { usage, returned, asks } = effect.report;
      root.hear(effect);
      note(`${name} to root`, [
        usage.tokens && `used ${usage.tokens}`,
        returned.tokens && `returned ${returned.tokens}`,
        asks.tokens && `claims ${asks.tokens.amount}`,
      ]);
    } else if (effect.job?.name === 'model') {
      note(name, [`calls the model, with ${handles[name].h.ledgers.tokens.reserved} reserved`]);
    }
  }

  function runToRest() {
    const sent = Object.entries(handles).flatMap(([name, { h }]) =>
      [...effects(h)].map((effect) => deliver(name, effect)),
    );
    if (sent.length > 0) runToRest();
  }

  function reply(name: string, tokens: number, fields: object) {
    const handle = handles[name];
    handle.finish(
      handle.jobs('model')[0],
      replyOf({ usage: modelUsage('m', { input: tokens }), size: tokens, ...fields }),
    );
    runToRest();
  }

  for (const handle of [handles.ann, handles.bob]) {
    handle.verb('wake', { prompt: 'go' });
    runToRest();
  }
  reply('ann', 200, { calls: [{ name: 'slow', preview: '' }] });
  reply('bob', 850, {});
  handles.ann.finish(handles.ann.jobs('tool')[0], { kind: 'result', ref: 'ref', bytes: 10, preview: '' });
  runToRest();
  handles.ann.finish(handles.ann.jobs('save')[0], {});
  runToRest();
  return { rows, handles };
}

test("the manual's trace of a lease is what the core does", () => {
  const { rows, handles } = play();
  const section = /### A lease, step by step\n([^]*?)\n#/.exec(readFileSync(PAGE, 'utf8'))?.[1] ?? '';
  const table = section.split('\n').filter((line) => /^\| \d/.test(line));

  expect(
    table.map((line) =>
      line
        .split('|')
        .slice(2, 6)
        .map((cell) => cell.trim()),
    ),
  ).toEqual(rows);
  expect(VIEWS.snapshot(handles.ann.h, undefined).lastResult).toMatchObject({
    status: 'incomplete',
    limit: 'maxTokens',
  });
  expect(VIEWS.snapshot(handles.bob.h, undefined).lastResult).toMatchObject({ status: 'done' });
});
