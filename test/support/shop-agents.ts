// The agents of the crash tests. A worker process and the test's own worker run the same ones.
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { z } from 'zod';
import { agent, tool } from '../../activities/index.ts';
import { scriptedModel } from '../../worker/testing/scripted-model.ts';
import { journalAt } from './worker-process.ts';

export interface Shop {
  journal: string;
  /** On this worker, the model or the tool of this name never returns. */
  hangIn?: string;
  /** This worker dies once an activity of this type has done its work, before Temporal hears of it. */
  dieAfter?: string;
}

/** The clerk calls the tools that its prompt names, all at once, and then replies with their results as JSON. */
export function workerOptions({ journal, hangIn, dieAfter }: Shop) {
  async function act(what: string, details: object) {
    journalAt(journal).note(what, details);
    if (what === hangIn) await new Promise(() => {});
    return `${what} done`;
  }
  const toolNamed = (name: string, options = {}) =>
    tool({
      description: name,
      inputSchema: z.object({ cents: z.number() }),
      execute: (input, ctx) => ctx.charge({ usd: 1 }).then(() => act(name, { input, key: ctx.idempotencyKey })),
      ...options,
    });
  const model = scriptedModel(async ({ prompt, results }) => {
    await act('model', { results });
    if (results.length > 0) return JSON.stringify(results);
    return { toolCalls: prompt.split(' ').map((name) => ({ name, input: { cents: 7000 } })) };
  });
  const tools = {
    email: toolNamed('email'),
    refund: toolNamed('refund', { needsApproval: true }),
    charge: toolNamed('charge', { idempotent: true }),
  };
  const die: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      async execute(input, next) {
        const outcome = await next(input);
        if (info.activityType === dieAfter) process.kill(process.pid, 'SIGKILL');
        return outcome;
      },
    },
  });
  return {
    agents: [agent('clerk', { does: 'serves customers', model, tools })],
    temporal: { interceptors: { activity: [die] } },
  };
}
