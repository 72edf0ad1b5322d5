import { ApplicationFailure } from '@temporalio/activity';
import type { AllowanceStore } from '../store/allowances.ts';
import type { Scope } from '../workflows/protocol/jobs.ts';
import { preview } from '../workflows/protocol/text.ts';
import type { Agent, BeforeTool, Model, PerCall } from './agent.ts';
import type { AllowancesOption } from './allowances.ts';
import type { Conversations } from './conversations.ts';
import type { Definition } from './definitions.ts';
import type { McpConnections } from './mcp/connections.ts';
import type { Price, Prices } from './model/prices.ts';
import type { TurnGate } from './model/turn-gate.ts';
import type { HookContext } from './tool.ts';

export interface HostOptions {
  /** Teams are followed, so their members need not be listed. */
  agents: Agent[];
  /** For agents that have no model of their own. */
  model?: Model | PerCall<Model>;
  /** Dollars for a million tokens, by model id. Well-known models have a price without it. */
  prices?: Record<string, Price>;
  /** Limits that all trees and workers of the store share. A function is asked before each model call. */
  allowances?: AllowancesOption;
  /** Model calls that this worker makes at once. Default 64. */
  maxConcurrentTurns?: number;
  /** Runs after each agent's own `beforeTool`, for every call of every agent, so it has the last word. */
  beforeTool?: BeforeTool;
  /** Longer tool output is cut, with a notice to the model. Default 256 KiB. */
  maxToolOutputBytes?: number;
  /** How often a call heartbeats, which is how soon it hears of an interrupt and shows new text. Default 500. */
  heartbeatMs?: number;
  /** How long a call may go without a heartbeat before its worker counts as dead. Default 8 s, or 4 heartbeats. */
  heartbeatTimeoutMs?: number;
  /** The AI SDK's telemetry settings, for every model call. */
  telemetry?: { isEnabled?: boolean; recordInputs?: boolean; recordOutputs?: boolean; [setting: string]: unknown };
}

/** What a worker's activities share. */
export interface Host {
  options: HostOptions;
  definitions: Map<string, Definition>;
  conversations: Conversations;
  mcp: McpConnections;
  gate: TurnGate;
  prices: Prices;
  allowanceStore: AllowanceStore;
}

export function unknownAgent(host: Host, name: string): string {
  return preview(
    `there is no agent "${preview(name, 64)}"; this worker has ${[...host.definitions.keys()].join(', ')}`,
    400,
  );
}

export function definitionOf(host: Host, { agent }: Scope): Definition {
  const definition = host.definitions.get(agent);
  if (!definition) throw ApplicationFailure.nonRetryable(unknownAgent(host, agent));
  return definition;
}

export function hookContextOf({ tree, handle, agent, context }: Scope, abortSignal: AbortSignal): HookContext {
  return { tree, handle, agent, context, abortSignal };
}
