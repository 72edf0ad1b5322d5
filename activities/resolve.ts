// The parts of an agent that may be functions of `ctx`. They are worked out for each call, and never leave the worker.
import { messageOf, preview } from '../workflows/protocol/text.ts';
import type { Model } from './agent.ts';
import type { Allowance, AllowanceContext } from './allowances.ts';
import { type Definition, type Toolbox, toolboxOf } from './definitions.ts';
import type { Host } from './host.ts';
import { readMcpOption } from './mcp/config.ts';
import type { LeftOutServer } from './mcp/connections.ts';
import { redact } from './secrets.ts';
import type { HookContext } from './tool.ts';
import { checkAllowances, checkModels, checkTools } from './validate.ts';

/** An error of the user's own can say `isRetryable: false` too. Any other may pass. */
export function mayPass(error: unknown): boolean {
  return (error as { isRetryable?: unknown } | null)?.isRetryable !== false;
}

/** Only the message is kept, and cleaned: code that fetches a tenant's keys may well quote one. */
function failure(message: string, isRetryable: boolean): Error {
  return Object.assign(new Error(preview(redact(message), 500)), { isRetryable });
}

async function valueOf<T>(
  name: string,
  option: T | ((ctx: never) => unknown),
  ctx: HookContext,
  owner = 'agent',
): Promise<T> {
  try {
    return (typeof option === 'function' ? await (option as (ctx: HookContext) => unknown)(ctx) : option) as T;
  } catch (error) {
    throw failure(`the ${owner}'s ${name} failed: ${messageOf(error)}`, mayPass(error));
  }
}

/** A value that is wrong stays wrong. */
async function checked<T>(check: () => T | Promise<T>): Promise<T> {
  try {
    return await check();
  } catch (error) {
    throw failure(messageOf(error), false);
  }
}

export async function systemOf({ agent, output }: Definition, ctx: HookContext): Promise<string | undefined> {
  const own = await valueOf<string | undefined>('instructions', agent.instructions, ctx);
  return [own, output?.instructions].filter(Boolean).join('\n\n').toWellFormed().trim() || undefined;
}

/** The agent's own model, then its fallbacks. */
export async function modelsOf({ agent, model }: Definition, ctx: HookContext): Promise<[Model, ...Model[]]> {
  const own = await valueOf<Model>('model', model, ctx);
  const fallback = (await valueOf<Model[] | undefined>('fallback', agent.fallback, ctx)) ?? [];
  if (own !== model || typeof agent.fallback === 'function')
    await checked(() => checkModels(agent.name, { model: own, fallback }));
  return [own, ...fallback];
}

/** The allowances that a call of this model counts in. */
export async function allowancesOf({ options }: Host, hookContext: HookContext, model: string): Promise<Allowance[]> {
  if (typeof options.allowances !== 'function') return options.allowances ?? [];
  const ctx: AllowanceContext = { ...hookContext, model };
  const given = await valueOf<unknown>('allowances', options.allowances, ctx, 'worker');
  return checked(() => checkAllowances(given ?? []));
}

/** The agent's own tools and the built-in ones. */
export async function ownToolsOf({ agent, toolbox }: Definition, ctx: HookContext): Promise<Toolbox> {
  if (typeof agent.tools !== 'function') return toolbox;
  const tools = (await valueOf<object | undefined>('tools', agent.tools, ctx)) ?? {};
  return checked(() => toolboxOf(checkTools(agent, tools), toolbox));
}

/** Adds the tools that the agent's MCP servers have now. */
export async function withMcpTools(
  host: Host,
  { agent, mcp }: Definition,
  own: Toolbox,
  ctx: HookContext,
): Promise<{ toolbox: Toolbox; leftOut: LeftOutServer[] }> {
  let servers = mcp;
  if (typeof agent.mcp === 'function') {
    const option = await valueOf<Parameters<typeof readMcpOption>[0]>('mcp', agent.mcp, ctx);
    servers = await checked(() => readMcpOption(option, { perCall: true }));
  }
  if (servers.length === 0) return { toolbox: own, leftOut: [] };
  const taken = [...own.tools.keys(), 'task'];
  const { tools, leftOut } = await host.mcp.tools(servers, taken, ctx.abortSignal);
  return { toolbox: await toolboxOf(tools, own), leftOut };
}
