// A definition that cannot work fails at start-up, with the cause.
import { z } from 'zod';
import { TOOL_NAME } from '../transcripts/entries.ts';
import { LIMITS, LONGEST_WAIT_MS, MOST_USD } from '../workflows/protocol/limits.ts';
import { AGENT_NAME } from '../workflows/protocol/names.ts';
import { utf8Bytes } from '../workflows/protocol/text.ts';
import { parseBudget } from '../workflows/protocol/verbs.ts';
import type { Allowance } from './allowances.ts';
import type { AnyTool } from './tool.ts';
import { BUILT_IN_TOOLS } from './tools/built-ins.ts';

const isFunction = (value: unknown): boolean => typeof value === 'function';
const fn = z.custom(isFunction, 'expected a function');
const positive = z.int().positive();
/** Node's timers take no more. */
const timerMs = positive.max(2 ** 31 - 1);
const waitMs = positive.max(LONGEST_WAIT_MS);
const schema = z.custom((value) => Object(value) === value, 'expected a schema, such as z.object({ … })');
const model = z.custom(
  (value) => isFunction((value as { doStream?: unknown } | null)?.doStream),
  "expected an AI SDK model object, such as openai('gpt-5'), never a string",
);
/** Unlike a union, it says what is wrong with a value that is no function. */
const orFunction = (expected: z.ZodType): z.ZodType =>
  z.unknown().superRefine((value, ctx) => {
    const issues = isFunction(value) ? [] : (expected.safeParse(value).error?.issues ?? []);
    for (const { path, message } of issues) ctx.addIssue({ code: 'custom', path, message });
  });
const agents = z.array(z.looseObject({ name: z.string() }, 'expected an agent made by agent()'));

function optionsOf(shape: z.ZodRawShape): z.ZodObject {
  const known = Object.keys(shape).join(', ');
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === 'unrecognized_keys'
      ? `unknown option ${issue.keys.join(', ')}; the options are ${known}`
      : undefined;
  return z.strictObject(shape, { error }).partial();
}

const taskQueue = z.string().regex(/^(?!\/_sys\/)\S([^\p{C}]{0,198}\S)?$/u, 'expected the name of a task queue');

const toolFields = {
  inputSchema: schema,
  execute: fn.optional(),
  needsApproval: z.union([z.boolean(), fn]).optional(),
  approvalTimeoutMs: waitMs.optional(),
  timeoutMs: timerMs.optional(),
  idempotent: z.boolean().optional(),
  background: z.boolean().optional(),
  taskQueue: orFunction(taskQueue).optional(),
};

// A tool may carry any of the AI SDK's fields, but a misspelt needsApproval must not leave it ungated.
const toolOptions = z.looseObject(toolFields).superRefine((tool, ctx) => {
  for (const key of Object.keys(tool).filter((each) => /approv/i.test(each) && !(each in toolFields))) {
    ctx.addIssue({ code: 'custom', message: `unknown option ${key}; use needsApproval or approvalTimeoutMs` });
  }
  if (tool.execute) return;
  if (tool.type !== 'provider')
    ctx.addIssue({ code: 'custom', path: ['execute'], message: 'a tool needs an execute function' });
  else if (tool.needsApproval)
    ctx.addIssue({ code: 'custom', message: 'the provider runs this tool itself, so it cannot wait for an approval' });
});
const tools = z.record(z.string(), toolOptions);
const models = z.object({ model, fallback: z.array(model) });

const agentOptions = optionsOf({
  does: z.string().min(1),
  instructions: z.union([z.string(), fn]),
  model: orFunction(model),
  fallback: orFunction(z.array(model)),
  settings: z.looseObject({ maxOutputTokens: positive, maxRetries: z.int().min(0) }).partial(),
  idleTimeoutMs: timerMs,
  tools: orFunction(tools),
  mcp: z.unknown(),
  team: z.union([agents, fn], 'expected a list of agents, or a function that returns one'),
  background: z.boolean(),
  budget: z.unknown(),
  output: schema,
  compaction: optionsOf({ atTokens: positive, keepSteps: z.int().min(0) }).required({ atTokens: true }),
  ...Object.fromEntries(
    ['beforeTool', 'afterTool', 'onSpawn', 'onClose', 'onBudget', 'waitFor'].map((hook) => [hook, fn]),
  ),
}).required({ does: true });

const dollarsError = `expected dollars from 0 to ${MOST_USD}`;
const dollars = z.number(dollarsError).min(0, dollarsError).max(MOST_USD, dollarsError);
const wholeError = 'expected a whole number from 0 up';
const whole = z.int(wholeError).min(0, wholeError);

const price = optionsOf({ input: dollars, output: dollars, cacheRead: dollars, cacheWrite: dollars }).required({
  input: true,
  output: true,
});

const allowanceId = z
  .string()
  .refine(
    (id) => id !== '' && id.isWellFormed() && !/\p{Cc}/u.test(id) && utf8Bytes(id) <= LIMITS.labelBytes,
    `expected 1 to ${LIMITS.labelBytes} bytes of text without control characters`,
  );
const allowances = z
  .array(
    optionsOf({
      id: allowanceId,
      maxUsd: dollars,
      maxTokens: whole,
      maxRequests: whole,
      per: z.enum(['minute', 'day', 'month']),
      whenSpent: z.enum(['stop', 'wait']),
    }).required({ id: true }),
    'expected a list of allowances',
  )
  .refine((all) => new Set(all.map(({ id }) => id)).size === all.length, 'give each allowance an id of its own');

const charge = optionsOf({ usd: dollars, tokens: whole });

const hostOptions = z.looseObject({
  prices: z.record(z.string(), price).optional(),
  allowances: orFunction(allowances).optional(),
  agents: agents.min(1),
  model: orFunction(model).optional(),
  maxConcurrentTurns: positive.optional(),
  beforeTool: fn.optional(),
  maxToolOutputBytes: positive.min(256).optional(),
  heartbeatMs: timerMs.optional(),
  heartbeatTimeoutMs: timerMs.optional(),
});

const suspendOptions = optionsOf({
  kind: z.string().min(1).max(64),
  prompt: z.string(),
  url: z.string(),
  data: z.unknown(),
  timeoutMs: waitMs,
}).required({ prompt: true });

function check(what: string, expected: z.ZodType, value: unknown): void {
  const issues = expected.safeParse(value).error?.issues ?? [];
  const causes = issues.map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message));
  if (causes.length) throw new TypeError(`${what}: ${causes.join('; ')}`);
}

export function checkAgent(name: unknown, options: { budget?: unknown; tools?: object; team?: unknown }): void {
  const what = `agent ${JSON.stringify(name)}`;
  if (typeof name !== 'string' || !AGENT_NAME.test(name)) {
    throw new TypeError(`${what}: a name is a letter and then up to 47 letters, digits, _ or -`);
  }
  check(what, agentOptions, options);
  const budget = parseBudget(options.budget ?? {});
  if (!budget.ok) throw new TypeError(`${what}: ${budget.error}`);
  if (!isFunction(options.tools)) checkToolNames(what, options.tools ?? {}, options);
}

function checkToolNames(what: string, tools: object, options: { team?: unknown; background?: unknown }): void {
  for (const tool of Object.keys(tools)) {
    if (!TOOL_NAME.test(tool))
      throw new TypeError(`${what}: the tool name "${tool}" must be 1 to 64 letters, digits, _ or -`);
    if (tool in Object.prototype) throw new TypeError(`${what}: the tool name "${tool}" is JavaScript's; use another`);
    const option = BUILT_IN_TOOLS[tool]?.option;
    if (option && options[option])
      throw new TypeError(`${what}: with ${option === 'team' ? 'a team' : option}, the tool name "${tool}" is taken`);
  }
}

/** Checks what an agent's `tools` function returned, and leaves out the tools that are undefined. */
export function checkTools(agent: { name: string; team?: unknown }, given: object): Record<string, AnyTool> {
  const what = `agent "${agent.name}": tools`;
  check(what, z.record(z.string(), toolOptions.optional()), given);
  checkToolNames(what, given, agent);
  return Object.fromEntries(Object.entries(given).filter(([, tool]) => tool !== undefined));
}

export function checkModels(name: string, given: { model: unknown; fallback: unknown }): void {
  check(`agent "${name}"`, models, given);
}

export function checkTeam(name: string, team: unknown): void {
  check(`agent "${name}": team`, agents, team);
}

export function checkHostOptions(options: unknown): void {
  check('createWorker', hostOptions, options);
}

export function checkAllowances(given: unknown): Allowance[] {
  check("the worker's allowances", allowances, given);
  return given as Allowance[];
}

export function checkTaskQueue(given: unknown): void {
  check('taskQueue', taskQueue, given);
}

export function checkCharge(given: unknown): void {
  check('charge', charge, given);
}

export function checkSuspension(options: unknown): void {
  check('suspend', suspendOptions, options);
}
