import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agent, tool, type Agent } from '../../activities/index.ts';
import { scriptedModel } from '../../worker/testing/scripted-model.ts';
import { journalAt } from '../support/worker-process.ts';

/** Long enough for a kill to land inside a call. */
const CALL_MS = 150;

/** A boss hands an order to two leads, and each its part to two hands, who send an email and make a charge. */
export function workerOptions({ journal }: { journal: string }) {
  async function act(what: string, details: object = {}) {
    journalAt(journal).note(what, details);
    await sleep(CALL_MS);
  }
  const inputSchema = z.object({ part: z.string() });
  const email = tool({
    description: 'Send an email',
    inputSchema,
    execute: ({ part }) => act('email', { part }).then(() => `emailed ${part}`),
  });
  const charge = tool({
    description: 'Charge a card',
    inputSchema,
    idempotent: true,
    needsApproval: ({ part }) => part.endsWith('bb'),
    execute: ({ part }, ctx) => act('charge', { part, key: ctx.idempotencyKey }).then(() => `charged ${part}`),
  });
  const modelThat = (calls: (part: string) => { name: string; input: object }[]) =>
    scriptedModel(async ({ prompt, results }) => {
      await act('model');
      return results.length ? results.join('\n') : { toolCalls: calls(/order-\w+/.exec(prompt)![0]) };
    });
  const managerOf = (name: string, below: Agent) =>
    agent(name, {
      does: 'splits work',
      team: [below],
      model: modelThat((part) =>
        ['a', 'b'].map((half) => ({ name: 'task', input: { agent: below.name, prompt: part + half } })),
      ),
    });
  const model = modelThat((part) => ['email', 'charge'].map((name) => ({ name, input: { part } })));
  const hand = agent('hand', { does: 'does the work', model, tools: { email, charge } });
  return { agents: [managerOf('boss', managerOf('lead', hand))] };
}
