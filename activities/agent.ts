import type { FlexibleSchema, JSONValue, LanguageModel } from 'ai';
import type {
  Answer,
  Budget,
  CloseReason,
  ExtensibleLimit,
  Extension,
  ModelUsage,
  Request,
} from '../workflows/protocol/types.ts';
import type { McpOption } from './mcp/config.ts';
import type { AnyTool, HookContext, Suspension, ToolContext } from './tool.ts';
import { checkAgent } from './validate.ts';

/** An AI SDK model object. */
export type Model = Exclude<LanguageModel, string>;

type Awaitable<T> = T | PromiseLike<T>;

/** A function that is asked before each call, so that each tenant can have its own. If it throws, it is asked again. */
export type PerCall<T> = (ctx: HookContext) => Awaitable<T>;

/** The AI SDK's call settings. */
export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  /** With `ai` 7. */
  reasoning?: 'provider-default' | 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Retries of each model after a throttle, a 5xx or a broken stream. Default: 4, and for two minutes if throttled. */
  maxRetries?: number;
  headers?: Record<string, string | undefined>;
  providerOptions?: Record<string, Record<string, JSONValue | undefined>>;
}

export interface ToolCall {
  name: string;
  input: unknown;
}

/** Nothing allows the call, `input` rewrites it, `deny` refuses it, and `suspend(…)` asks a person. */
export type BeforeTool = (
  call: ToolCall,
  ctx: ToolContext,
) => Awaitable<{ input: unknown } | { deny: string } | Suspension | undefined | void>;

/** `output` replaces what the model is told. */
export type AfterTool = (
  call: ToolCall & { output: unknown; isError: boolean },
  ctx: ToolContext,
) => Awaitable<{ output: unknown } | undefined | void>;

export interface BudgetInfo extends HookContext {
  /** The limit that has been reached. */
  limit: ExtensibleLimit;
  /** The agent's own limits, with earlier extensions. */
  budget: Budget;
  /** The subtree's usage. */
  usageByModel: Record<string, ModelUsage>;
  usageTotal: number;
  /** Absent if a model that was used has no price. */
  usdTotal?: number;
  usdByModel?: Record<string, number>;
  toolCallsTotal: number;
  elapsedMs: number;
}

export interface CloseContext extends HookContext {
  reason: CloseReason;
}

export interface AgentOptions<Output = undefined> {
  /** What the agent is for. A delegating model chooses by it. */
  does: string;
  instructions?: string | PerCall<string>;
  /** Default: the worker's. */
  model?: Model | PerCall<Model>;
  /** Tried in order when a model cannot answer: its retries or quota are spent, or it refuses the request in any form. */
  fallback?: Model[] | PerCall<Model[] | undefined>;
  settings?: ModelSettings;
  /** How long a model may stay silent before the attempt is given up. Default 5 minutes. */
  idleTimeoutMs?: number;
  tools?: Record<string, AnyTool> | PerCall<Record<string, AnyTool | undefined> | undefined>;
  mcp?: McpOption | PerCall<McpOption | undefined>;
  /** The agents that it may give a `task`. A function lets agents name each other, or themselves. */
  team?: Agent[] | (() => Agent[]);
  /** Lets the model run tasks in the background, and gives it `task_send`, `task_wait` and `task_stop`. */
  background?: boolean;
  budget?: Budget;
  /** The schema of `result.output`. */
  output?: FlexibleSchema<Output>;
  /** Summarises all but the last `keepSteps` (default 2) steps once the transcript has reached `atTokens`. */
  compaction?: { atTokens: number; keepSteps?: number };
  beforeTool?: BeforeTool;
  afterTool?: AfterTool;
  /** Runs before a handle of this agent starts. A throw refuses the spawn. */
  onSpawn?: (ctx: HookContext) => unknown;
  onClose?: (ctx: CloseContext) => unknown;
  onBudget?: (info: BudgetInfo) => Awaitable<'stop' | 'suspend' | { extend: Extension }>;
  /** Sees the requests at or below the agent. It answers one, or returns nothing to pass it up. */
  waitFor?: (
    request: Request,
    ctx: HookContext,
  ) => Awaitable<(Omit<Answer, 'id'> & { id?: string }) | undefined | void>;
}

export interface Agent<Output = unknown> extends Readonly<AgentOptions<Output>> {
  readonly name: string;
  /** Never set. It carries the type of `result.output`. */
  readonly outputType?: Output;
}

/** Never set. It lets `task<typeof agent>` check the name, and leaves any agent assignable to a variable that has held another. */
export interface Named<Name extends string> {
  readonly nameType?: { is: Name } | Record<string, unknown>;
}

/** The options that may be functions, where none is. They can then be read back from the agent. */
interface Fixed {
  readonly model?: Model;
  readonly fallback?: Model[];
  readonly tools?: Record<string, AnyTool>;
  readonly mcp?: McpOption;
}

export function agent<Output = undefined, Name extends string = string>(
  name: Name,
  options: Omit<AgentOptions<Output>, keyof Fixed> & Fixed,
): Omit<Agent<Output>, keyof Fixed> & Fixed & Named<Name>;
export function agent<Output = undefined, Name extends string = string>(
  name: Name,
  options: AgentOptions<Output>,
): Agent<Output> & Named<Name>;
export function agent<Output = undefined>(name: string, options: AgentOptions<Output>): Agent<Output> {
  checkAgent(name, options);
  return { name, ...options };
}
