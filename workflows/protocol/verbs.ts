// The workflow bundle preloads this module and freezes its exports, so it exports functions and never a schema.
import { z } from 'zod';
import type { ReplyAddress, TaskInput } from './commissions.ts';
import type { Head } from './jobs.ts';
import { LIMITS, LONGEST_WAIT_MS, MOST_USD } from './limits.ts';
import { ENDS_LIKE_A_HANDLE } from './names.ts';
import { jsonBytes, preview, textBytes, utf8Bytes } from './text.ts';
import type { Answer, AskOptions, Budget, Context, Extension, IfBusy, Reply, TreeInput } from './types.ts';

/** Each verb also takes a `key`, which makes a repeat harmless. */
export interface VerbInputs {
  /** `stored` is a history that the client has put in the store. */
  spawn: { agent: string; budget?: Budget; context?: Context; stored?: Head };
  post: { text: string; from?: string; channel?: string };
  /** With `stored`, the client has put the whole prompt in the store, and `prompt` is a preview. */
  wake: {
    prompt?: string;
    stored?: { ref: string; bytes: number };
    context?: Context;
    ifBusy?: IfBusy;
    at?: string;
    before?: string;
  };
  wait: { replyTo: string; turn?: number };
  interrupt: { all?: boolean };
  close: { force?: boolean };
  answer: Answer;
  extend: Extension;
  task: ReplyAddress & (TaskInput | { tasks: (TaskInput & { key: string })[] });
  ask: ReplyAddress & AskOptions;
}
export type Verb = keyof VerbInputs;
export type Refused = Extract<Reply, { ok: false }>;
export type Parsed<T> = { ok: true; value: T } | Refused;

/** Stands in for a payload that could not be decoded. */
export const UNDECODABLE = '\u0000coppice:undecodable';

type SizeLimit = Extract<keyof typeof LIMITS, `${string}Bytes`>;

function within<T>(limit: SizeLimit, measure: (value: T) => number): (value: T, ctx: z.RefinementCtx) => void {
  return (value, ctx) => {
    const bytes = measure(value);
    if (bytes <= LIMITS[limit]) return;
    const message = `${bytes} bytes is over the limit of ${LIMITS[limit]} (${limit})`;
    ctx.addIssue({ code: 'custom', message, params: { limit } });
  };
}

function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `unknown field ${preview(issue.keys.join(', '), 80)}; the fields are ${known}`
        : `expected an object with the fields ${known}`,
  });
}

const text = (limit: SizeLimit): z.ZodString => z.string().superRefine(within(limit, textBytes));
const count = (least: number, most = Number.MAX_SAFE_INTEGER): z.ZodOptional<z.ZodInt> => {
  const error = `expected a whole number from ${least}${most === Number.MAX_SAFE_INTEGER ? ' up' : ` to ${most}`}`;
  return z.int({ error }).min(least, { error }).max(most, { error }).optional();
};
// These go into Temporal's commands as they are, and a command that the server rejects sticks the workflow.
const workflowId = (limit: SizeLimit): z.ZodString =>
  z
    .string()
    .min(1)
    .refine((id) => id.isWellFormed() && !/\p{Cc}/u.test(id), 'expected text without control characters')
    .superRefine(within(limit, utf8Bytes));

const between = (most: number, error: string): z.ZodOptional<z.ZodNumber> =>
  z.number({ error }).min(0, { error }).max(most, { error }).optional();
const dollars = between(MOST_USD, `expected dollars from 0 to ${MOST_USD}`);
const pools = { maxUsd: dollars, maxTokens: count(0), maxToolCalls: count(0) };
const extensible = { ...pools, maxWallMs: count(0, LONGEST_WAIT_MS) };
const extension = fields(extensible);
const budget = fields({
  maxTurns: count(1),
  ...extensible,
  maxChildren: count(0),
  maxConcurrent: count(1),
  maxDepth: count(0),
  perTurn: fields(pools).optional(),
  reserve: between(0.9, 'expected a share from 0 to 0.9, such as 0.1'),
  whenSpent: z.enum(['stop', 'suspend'], "expected 'stop' or 'suspend'").optional(),
});
const context = z.record(z.string(), z.unknown()).superRefine(within('contextBytes', jsonBytes));
const label = text('labelBytes');
const key = text('keyBytes').min(1).optional();
const prompt = text('promptBytes');

const date = z.iso.datetime({ offset: true, error: 'expected a valid date, such as "2030-01-31T09:00:00Z"' });
const replyAddress = {
  replyTo: workflowId('workflowIdBytes').optional(),
  replySignal: z
    .string()
    .regex(/^[A-Za-z][\w.-]{0,63}$/, 'expected a name of up to 64 letters, digits, _, . or -')
    .optional(),
};
const name = text('taskNameBytes').min(1).optional();
const task = { agent: label, prompt: prompt.min(1), name, budget: budget.optional(), context: context.optional() };
const tasks = fields({ tasks: z.array(fields({ ...task, key: key.unwrap() })), ...replyAddress, key });

const storedHistory = fields({
  head: z
    .string()
    .regex(/^~history:[\da-f-]{36}#\d{1,15}$/)
    .nullable(),
  size: count(0).unwrap(),
});
const storedPrompt = fields({ ref: z.string().regex(/^~prompt:[\da-f-]{36}$/), bytes: count(0).unwrap() });

const verbs = {
  spawn: fields({
    agent: label,
    budget: budget.optional(),
    context: context.optional(),
    stored: storedHistory.optional(),
    key,
  }),
  post: fields({ text: text('inboxItemBytes'), from: label.optional(), channel: label.optional(), key }),
  wake: fields({
    prompt: prompt.optional(),
    context: context.optional(),
    ifBusy: z
      .enum(['queue', 'steer', 'interrupt', 'refuse'], "expected 'queue', 'steer', 'interrupt' or 'refuse'")
      .optional(),
    at: date.optional(),
    before: z.string().min(1).max(300).optional(),
    stored: storedPrompt.optional(),
    key,
  })
    .refine((wake) => wake.ifBusy !== 'steer' || wake.prompt, 'a steer needs a prompt')
    .refine((wake) => !wake.stored || wake.prompt, 'stored needs a prompt')
    .refine((wake) => !wake.before || (wake.ifBusy !== 'steer' && !wake.at), 'before goes with neither a steer nor at'),
  wait: fields({ replyTo: workflowId('workflowIdBytes'), turn: count(1), key }),
  interrupt: fields({ all: z.boolean().optional(), key }),
  close: fields({ force: z.boolean().optional(), key }),
  answer: fields({
    id: label,
    ok: z.boolean(),
    data: z.unknown().optional(),
    reason: z.string().optional(),
    by: label.optional(),
    input: z.unknown().optional(),
    always: z.boolean().optional(),
    key,
  })
    .refine(({ ok, input, always }) => ok || (input === undefined && !always), 'input and always go only with ok: true')
    .superRefine(
      within('answerBytes', ({ data, reason, input }) => jsonBytes(data) + jsonBytes(reason) + jsonBytes(input)),
    ),
  task: fields({ ...task, ...replyAddress, key }),
  ask: fields({
    prompt: z.string().min(1),
    name,
    kind: z
      .string()
      .min(1)
      .max(64)
      .refine((kind) => kind !== 'budget', "'budget' is for Coppice's own requests")
      .optional(),
    url: z.string().optional(),
    data: z.unknown().optional(),
    timeoutMs: count(1, LONGEST_WAIT_MS),
    ...replyAddress,
    key,
  }).superRefine(within('askBytes', ({ prompt, url, data }) => jsonBytes([prompt, url, data]))),
  extend: fields({ ...extensible, key }).refine(
    ({ key, ...amounts }) => Object.values(amounts).some(Boolean),
    `give an amount above 0 to add to one of ${Object.keys(extensible).join(', ')}`,
  ),
};

export const VERBS = Object.keys(verbs) as Verb[];

const treeInput = fields({
  budget: budget.optional(),
  context: context.optional(),
  inboxCap: count(1),
  shutdownMs: count(0, LONGEST_WAIT_MS),
  agent: label.optional(),
  prompt: prompt.optional(),
}).refine(
  ({ agent, prompt }) => (agent === undefined) === (prompt === undefined),
  'give both agent and prompt, or neither',
);

const treeId = workflowId('treeIdBytes').refine(
  (id) => !ENDS_LIKE_A_HANDLE.test(id) && !id.includes('/~'),
  'an id that ends like /name.1 or holds /~ is kept for the workflows inside a tree',
);

/** Checked without recursion, because JSON.stringify overflows the stack on JSON that parses. */
export function nestsTooDeeply(value: unknown): boolean {
  let level = new Set([value]);
  for (let depth = 0; level.size > 0; depth++) {
    if (depth > LIMITS.jsonDepth) return true;
    level = new Set(
      [...level].flatMap((node) => (node && typeof node === 'object' ? Object.values<unknown>(node as never) : [])),
    );
  }
  return false;
}

function parse<T>(what: string, schema: z.ZodType, input: unknown): Parsed<T> {
  if (input === UNDECODABLE) return { ok: false, error: `${what}: the argument is not valid JSON` };
  if (nestsTooDeeply(input)) {
    return {
      ok: false,
      error: `${what}: JSON may nest ${LIMITS.jsonDepth} levels deep (jsonDepth)`,
      limit: 'jsonDepth',
    };
  }
  const parsed = schema.safeParse(input);
  if (parsed.success) return { ok: true, value: parsed.data as T };
  const { issues } = parsed.error;
  const causes = issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message));
  const limit = issues.map((issue) => (issue.code === 'custom' ? (issue.params?.limit as string) : '')).find(Boolean);
  return { ok: false, error: preview(`${what}: ${causes.join('; ')}`, 400), ...(limit && { limit }) };
}

export function parseVerb<V extends Verb>(verb: V, input: unknown): Parsed<VerbInputs[V] & { key?: string }> {
  const isBatch = verb === 'task' && Object.hasOwn(Object(input) as object, 'tasks');
  return parse(verb, isBatch ? tasks : verbs[verb], input ?? {});
}

export function parseTreeInput(input: unknown): Parsed<TreeInput> {
  return parse('tree', treeInput, input ?? {});
}

export function parseTreeId(id: unknown): Parsed<string> {
  return parse('tree id', treeId, id);
}

export function parseBudget(input: unknown): Parsed<Budget> {
  return parse('budget', budget, input);
}

export function parseExtension(input: unknown): Parsed<Extension> {
  return parse('extend', extension, input);
}
