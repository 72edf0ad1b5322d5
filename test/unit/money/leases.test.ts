import { expect, test } from '@jest/globals';
import { LoneHandle, RUN, specOf } from '../../support/lone-handle.ts';
import { noUsage } from '../../../workflows/protocol/usage.ts';

test("a tree's reserve is not spent on the last answer of an agent further down", () => {
  const lead = LoneHandle.root({ budget: { maxUsd: 1, reserve: 0.5 } }).spawn(specOf('lead'));
  lead.verb('spawn', { agent: 'hand' });
  lead.finish(lead.jobs('define')[0], { spec: specOf('hand') });
  lead.settle();

  const asks = { nanoUsd: { id: 1, amount: 0.8e9, least: 0.8e9, last: true } };
  const standing = { run: RUN, from: 'root/lead.1/hand.1', seq: 1, confirm: 0, slot: 1, busy: true, parked: false };
  const rest = { returned: {}, requests: [], moreRequests: false, verdicts: [], interrupts: 0, closed: false };
  lead.hear({ type: 'report', report: { ...standing, ...rest, usage: noUsage(), asks } });
  const { order } = lead.settle().findLast((effect) => effect.type === 'order');
  expect(order.leases.nanoUsd).toMatchObject({ answered: 1, refused: { limit: 'maxUsd', owner: 'root' } });
});
