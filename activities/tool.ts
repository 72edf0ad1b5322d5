import type { FlexibleSchema, ModelMessage } from 'ai';
import type { Answer, Context, IfBusy } from '../workflows/protocol/types.ts';

/** Who is acting. Every hook and tool gets this. */
export interface HookContext {
  tree: string;
  handle: string;
  agent: string;
  context: Context;
  abortSignal: AbortSignal;
}

/** What a tool has spent by itself, as on a paid API or a model call of its own. */
export interface Charge {
  usd?: number;
  tokens?: number;
}

export interface ToolContext extends HookContext {
  toolCallId: string;
  /** What the model was sent before it made the call. */
  messages: ModelMessage[];
  /**
   * For `execute`, the `ok` answer to its own `suspend` or `needsApproval`, and never one to a hook's question alone.
   * For `afterTool`, the call's last answer.
   */
  answer?: Answer;
  /** The same for every execution of this call, and for no other call in any tree. */
  idempotencyKey: string;
  /** Coppice always gives these two. They are optional here so that a test's own context need not. */
  charge?: RunningToolContext['charge'];
  wake?: RunningToolContext['wake'];
}

/** What a tool gets from Coppice. */
export interface RunningToolContext extends ToolContext {
  /** Counts a cost against the budgets and allowances, after the fact. It resolves once the charge is stored. */
  charge: (charge: Charge) => Promise<void>;
  /** Wakes this handle at a date. The wake is set when the call ends, unless the call is aborted. */
  wake: (prompt: string, options: { at: Date; ifBusy?: IfBusy }) => Promise<void>;
}

export interface SuspendOptions {
  /** Default `approval`. */
  kind?: string;
  prompt: string;
  url?: string;
  data?: unknown;
  /** After this long the request expires, which declines it. */
  timeoutMs?: number;
}

// A registered symbol, so that a second copy of the package or jest's realm makes no difference.
const SUSPENDS: unique symbol = Symbol.for('coppice.suspend');

export interface Suspension {
  readonly [SUSPENDS]: SuspendOptions;
}

/** Return this from a tool or `beforeTool` to park the call until a person answers. */
export function suspend(options: SuspendOptions): Suspension {
  return { [SUSPENDS]: options };
}

export function suspensionOf(value: unknown): SuspendOptions | undefined {
  return (value as Partial<Suspension> | null | undefined)?.[SUSPENDS];
}

export interface Tool<Input = unknown, Output = unknown, Ctx extends ToolContext = ToolContext> {
  description?: string;
  inputSchema: FlexibleSchema<Input>;
  execute: (input: Input, ctx: Ctx) => Output | Suspension | PromiseLike<Output | Suspension> | AsyncIterable<Output>;
  needsApproval?: boolean | ((input: Input, ctx: ToolContext) => boolean | PromiseLike<boolean>);
  approvalTimeoutMs?: number;
  /** Default 10 minutes. */
  timeoutMs?: number;
  /** Lets the call run again if its worker dies. Otherwise it runs at most once. */
  idempotent?: boolean;
  /** The model gets an id at once, and the result later as a notice. */
  background?: boolean;
  /** Runs it on the worker of that task queue, which shares the store. Hooks and approvals come first, on this one. */
  taskQueue?: string | ((ctx: HookContext) => string | undefined | PromiseLike<string | undefined>);
  /** As in the AI SDK. */
  toModelOutput?: (call: { toolCallId: string; input: Input; output: Output }) => unknown;
}

/** A tool of Coppice's or of the AI SDK's, whatever its input. */
export interface AnyTool {
  inputSchema: object;
  execute?: (input: never, ctx: never) => unknown;
}

export function tool<Input, Output>(definition: Tool<Input, Output, RunningToolContext>): Tool<Input, Output> {
  return definition as Tool<Input, Output>;
}
