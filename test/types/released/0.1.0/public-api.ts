// Compiled by `npm run typecheck`, never run.
import { tool as sdkTool } from 'ai';
import { agent, type Request, suspend, tool } from 'coppice';
import type { Coppice } from 'coppice/client';
import { createWorker } from 'coppice/worker';
import { z } from 'zod';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...same: Same<Expected, Actual> extends true ? [] : [never]
) => void;
declare const coppice: Coppice;

const refund = tool({
  inputSchema: z.object({ cents: z.number() }),
  needsApproval: ({ cents }) => cents > 5,
  execute(input, ctx) {
    is<{ cents: number }>()(input);
    is<unknown>()(ctx.context.tenant);
    return ctx.answer?.data ?? suspend({ prompt: 'Sure?' });
  },
});
const plain = sdkTool({ inputSchema: z.object({ q: z.string() }), execute: ({ q }) => q });
const extract = agent('extract', {
  does: 'extracts',
  output: z.object({ total: z.number() }),
  tools: { refund, plain },
});
await createWorker({ agents: [agent('lead', { does: 'leads', team: [extract] }), extract] });

const result = await coppice.run<typeof extract>('extract', 'go');
if (result.status === 'done') is<{ total: number }>()(result.output);
if (result.status === 'pending') is<Request>()(result.pending);
if (result.status === 'error') is<undefined>()(result.output);
if (result.isError) is<string>()(result.error);

// @ts-expect-error A model is an object, never a string.
agent('a', { does: 'x', model: 'openai/gpt-5' });
// @ts-expect-error A misspelt budget field.
agent('a', { does: 'x', budget: { maxToken: 1 } });
// @ts-expect-error A tool needs execute.
tool({ inputSchema: z.object({}) });
// @ts-expect-error Only tokens, tool calls and time can be extended.
agent('a', { does: 'x', onBudget: () => ({ extend: { maxDepth: 1 } }) });
