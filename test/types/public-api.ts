// Compiled by `npm run typecheck`, never run.
import { openai } from '@ai-sdk/openai';
import { tool as sdkTool } from 'ai';
import { agent, type Request, suspend, tool } from 'coppice';
import { type AllowanceUsage, Coppice, type Handle, type Result, type Tree } from 'coppice/client';
import { openStore, type Store } from 'coppice/store';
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

declare const handle: Handle;
declare const tree: Tree;
const answer = { id: 'request', ok: true };
type Total = { total: number };

is<Result<Total>>()(await handle.wait<typeof extract>({ turn: 1 }));
is<Result<Total>>()(await tree.wait<typeof extract>());
is<Result<Total>>()(await tree.resume<typeof extract>(answer));
export const chat = agent('chat', { does: 'chats' });
is<Awaited<ReturnType<typeof coppice.run<typeof chat>>>>()(await handle.wait<typeof chat>());

// Any type that is not an agent's is the output's own.
type Person = { name: string; does: string };
is<Result>()(await handle.wait());
is<Result>()(await tree.resume(answer));
is<Result<Total>>()(await handle.wait<Total>());
is<Result<Person>>()(await handle.wait<Person>());
is<Result<Person>>()(await tree.wait<Person>());
is<Result<Person>>()(await tree.resume<Person>(answer));
is<Result<Person & Record<string, string>>>()(await handle.wait<Person & Record<string, string>>());
is<Result<any>>()(await handle.wait<any>());
is<Result<never>>()(await handle.wait<never>());
export const waitOn = async <T>(h: Handle): Promise<Result<T>> => h.wait<T>();
export const resumeAs = async <T extends Person>(t: Tree): Promise<Result<T>> => t.resume<T>(answer);
export const inferred: Result<Total>[] = [await handle.wait(), await tree.wait(), await tree.resume(answer)];

// What is not a function of ctx can be read back from the agent.
const fixed = agent('fixed', { does: 'x', model: openai('gpt-5'), tools: {}, instructions: ({ tree }) => tree });
export const readBack = [fixed.model?.modelId, fixed.tools?.pay?.inputSchema, fixed.fallback?.length, fixed.name];
export const perTenant = agent('perTenant', {
  does: 'x',
  team: [fixed],
  model: ({ tree }) => openai(tree),
  fallback: async ({ handle }) => [openai(handle)],
  tools: ({ agent: name }) => ({ [name]: undefined }),
  mcp: ({ tree }) => (tree ? { crm: { url: tree, optional: true } } : undefined),
  output: z.object({ total: z.number() }),
  onClose: ({ reason }) => reason.length,
});
is<Result<Total>>()(await handle.wait<typeof perTenant>());
agent('a', { does: 'x', tools: ({ tree }) => ({ [tree]: undefined }) });
agent('a', { does: 'x', mcp: ({ tree }) => tree });
is<string[] | undefined>()((await handle.wait()).warnings);
await handle.wake('Hello', { context: {}, key: 'k' });

// @ts-expect-error Nor may a function give a string.
agent('a', { does: 'x', model: () => 'openai/gpt-5' });
// @ts-expect-error A model is an object, never a string.
agent('a', { does: 'x', model: 'openai/gpt-5' });
// @ts-expect-error A misspelt budget field.
agent('a', { does: 'x', budget: { maxToken: 1 } });
// @ts-expect-error A tool needs execute.
tool({ inputSchema: z.object({}) });
// @ts-expect-error Only tokens, tool calls and time can be extended.
agent('a', { does: 'x', onBudget: () => ({ extend: { maxDepth: 1 } }) });

const store: Store = await openStore(':memory:');
const billed = await Coppice.connect({ store, taskQueue: 'q' });
is<AllowanceUsage>()(await billed.allowance('tenant:acme'));
await billed.tree('t').extend({ maxUsd: 1, key: 'k' });
// @ts-expect-error The client takes an open store, not its location.
await Coppice.connect({ store: 'store.db' });
// @ts-expect-error Depth cannot be extended.
await handle.extend({ maxDepth: 1 });

is<Result<Total>>()(await tree.task<typeof extract>('extract', 'go', { name: 'a', budget: { maxUsd: 1 }, key: 'k' }));
is<Result<Total>>()(await handle.task<typeof extract>('extract', 'go', { context: { user: 'Ann' } }));
is<Result>()(await tree.task('anyone', 'go'));
is<boolean>()((await tree.ask({ name: 'sign-off', prompt: 'Sign off?', data: 3, key: 'k' })).ok);
// @ts-expect-error The name is not that agent's.
await tree.task<typeof extract>('extrakt', 'go');
// @ts-expect-error Nor on a handle.
await handle.task<typeof extract>('chat', 'go');
// @ts-expect-error An ask needs a prompt.
await tree.ask({ name: 'sign-off' });
