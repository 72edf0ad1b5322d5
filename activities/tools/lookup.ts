// Finds the tool that a call names. What it comes from may be away for a moment, and nothing has run yet.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../workflows/protocol/text.ts';
import { hookContextOf } from '../host.ts';
import { backoffMs, DEFAULT_RETRIES } from '../model/backoff.ts';
import { mayPass, ownToolsOf, withMcpTools } from '../resolve.ts';
import type { HookContext } from '../tool.ts';
import type { BoxedTool } from './clearance.ts';
import type { Execution } from './execution.ts';

/** Returns what the model is to be told if there is no such tool. */
async function lookUp({ host, definition, call }: Execution, ctx: HookContext): Promise<BoxedTool | string> {
  const name = call.toolName;
  const own = definition.toolbox.tools.has(name) ? definition.toolbox : await ownToolsOf(definition, ctx);
  const { toolbox, leftOut } = own.tools.has(name)
    ? { toolbox: own, leftOut: [] }
    : await withMcpTools(host, definition, own, ctx);
  const tool = toolbox.tools.get(name);
  if (tool && !tool.execute && !definition.builtIns.has(name)) return `Not run: ${name} has no execute function.`;
  if (tool) return tool;
  const down = leftOut.find((server) => server.mayOwn(name));
  if (down) throw new Error(`the MCP server "${down.server}" is down: ${down.cause}`);
  return `There is no tool "${name}". The tools are: ${[...toolbox.tools.keys()].join(', ') || 'none'}.`;
}

/** Throws what the model is to be told, if there is none to run. */
export async function findTool(exec: Execution, { abortSignal: signal }: HookContext): Promise<BoxedTool> {
  const retries = exec.definition.agent.settings?.maxRetries ?? DEFAULT_RETRIES;
  for (let failures = 0; ; failures++) {
    const found = await lookUp(exec, hookContextOf(exec.scope, signal)).catch((error: unknown) =>
      failures < retries && mayPass(error) ? null : `Not run: ${messageOf(error)}`,
    );
    if (typeof found === 'string') throw new Error(found);
    if (found) return found;
    await sleep(backoffMs(failures), undefined, { signal });
  }
}
