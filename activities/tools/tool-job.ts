// The tool activity: one execution of one call. Whatever goes wrong with the tool is a result for the model.
import { createHash } from 'node:crypto';
import type { ToolCallPart } from 'ai';
import type { JobInput, JobOutcome, Question, Scope, ToolJob, ToolOutcome } from '../../workflows/protocol/jobs.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { jsonBytes, messageOf, preview, textBytes } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../workflows/protocol/verbs.ts';
import type { Definition } from '../definitions.ts';
import type { CallEntry, Plan, TextEntry, ToolOutput } from '../entries.ts';
import { allToolsOf, definitionOf, hookContextOf, type Host } from '../host.ts';
import { type Life, withTimeout } from '../lifetime.ts';
import type { Shelf } from '../shelf.ts';
import { suspensionOf, type ToolContext } from '../tool.ts';
import { callsOf, outputOfTask } from '../transcript.ts';
import { TASK } from '../validate.ts';
import { type BoxedTool, clear, clearedInput, questionOf } from './clearance.ts';
import { errorOutput, fit, outputOf, textOfOutput } from './values.ts';

const DEFAULT_TIMEOUT_MS = 600_000;
const DEFAULT_OUTPUT_BYTES = 256 * 1024;
/** An idempotent tool that takes its worker down every time must not do so for ever. */
const MAX_ATTEMPTS = 20;
const UNKNOWN = 'Its outcome is unknown: it may or may not have taken effect.';
const CUT_OFF = errorOutput(`The worker stopped while the tool ran. ${UNKNOWN}`);

interface Execution {
  host: Host;
  shelf: Shelf;
  definition: Definition;
  job: ToolJob;
  life: Life;
  /** The id of this execution's entry. */
  id: string;
  call: ToolCallPart;
  flaw: string | undefined;
  /** Runs user code with a context whose signal aborts on an interrupt or after `timeoutMs`. */
  guard<T>(work: (ctx: ToolContext) => T | PromiseLike<T>, timeoutMs?: number): Promise<T>;
}

const idOf = ({ step, index }: ToolJob, round: number | 'review'): string => `${step}.${index}.${round}`;

async function open(host: Host, scope: Scope, job: ToolJob, life: Life, id: string): Promise<Execution> {
  const { last, messages } = await host.conversations.load(scope, job.step);
  const call = callsOf(last?.reply)[job.index];
  if (!call) throw new Error(`The entry ${job.step} has no call ${job.index}`);
  const idempotencyKey = createHash('sha256')
    .update(`${scope.run} ${job.step} ${job.index}`)
    .digest('hex')
    .slice(0, 32);
  const contextWith = (signal: AbortSignal): ToolContext => {
    let copy: ToolContext['messages'] | undefined;
    return {
      ...hookContextOf(scope, signal),
      toolCallId: call.toolCallId,
      answer: job.answer,
      idempotencyKey,
      // Few tools look, and the cached transcript must not be theirs to change.
      get messages() {
        return (copy ??= structuredClone(messages.slice(0, -1)));
      },
    };
  };
  const guard: Execution['guard'] = (work, timeoutMs = DEFAULT_TIMEOUT_MS) =>
    withTimeout(life.signal, timeoutMs, (signal) => work(contextWith(signal)));
  const shelf = host.conversations.shelfOf(scope);
  return {
    host,
    shelf,
    definition: definitionOf(host, scope),
    job,
    life,
    id,
    call,
    flaw: last?.flaws?.[job.index],
    guard,
  };
}

function result({ host, id, job }: Execution, given: ToolOutput): CallEntry {
  const output = fit(given, host.options.maxToolOutputBytes ?? DEFAULT_OUTPUT_BYTES);
  const start = preview(textOfOutput(output), Math.min(job.inlineBytes, 100));
  return { output, outcome: { kind: 'result', ref: id, bytes: jsonBytes(output), preview: start } };
}

async function suspended(
  { shelf, id, job, call, life }: Execution,
  plan: Plan,
  question: Question,
): Promise<CallEntry> {
  const { kind, timeoutMs, ...asked } = question;
  const details = { ...asked, tool: { name: call.toolName, input: JSON.parse(plan.shown) as unknown } };
  if (!nestsTooDeeply(details) && jsonBytes(details) <= job.inlineBytes) {
    return { plan, outcome: { kind: 'suspended', question: { kind, timeoutMs, ...details } } };
  }
  const ref = `${id}~${life.attempt}:request`;
  await shelf.put<TextEntry>(ref, { text: JSON.stringify(details) });
  const room = Math.floor(job.inlineBytes / 2);
  const stored = { ref, preview: preview(`${call.toolName} ${plan.shown}`, room) };
  return {
    plan,
    outcome: { kind: 'suspended', question: { kind, timeoutMs, prompt: preview(asked.prompt, room), stored } },
  };
}

async function delegated(x: Execution, plan: Plan): Promise<CallEntry> {
  const { agent, prompt } = JSON.parse(plan.shown) as { agent: string; prompt: string };
  const spec = x.host.definitions.get(agent)?.spec;
  if (!spec) return result(x, errorOutput(`Not run: there is no agent ${agent}.`));
  if (textBytes(prompt) > LIMITS.promptBytes)
    return result(x, errorOutput(`Not run: a prompt may have ${LIMITS.promptBytes} bytes.`));
  const stored = await x.shelf.clip(prompt, `${x.id}~${x.life.attempt}:prompt`, x.job.inlineBytes);
  return {
    plan,
    outcome: {
      kind: 'delegated',
      spec,
      task: { agent, prompt: stored, reviewed: x.definition.agent.afterTool && true },
    },
  };
}

/** A generator's last value is its output. */
async function drain(returned: unknown): Promise<unknown> {
  let value = await returned;
  if (Symbol.asyncIterator in Object(value)) for await (const each of value as AsyncIterable<unknown>) value = each;
  return value;
}

/** Shows a result to `afterTool`, and makes it the model's. If the hook throws, the model does not see the result. */
async function reviewed(
  x: Execution,
  input: unknown,
  value: unknown,
  isError: boolean,
  tool?: BoxedTool,
): Promise<CallEntry> {
  const { toolName: name, toolCallId } = x.call;
  const { afterTool } = x.definition.agent;
  try {
    const verdict = afterTool && (await x.guard((ctx) => afterTool({ name, input, output: value, isError }, ctx)));
    const output = verdict ? verdict.output : value;
    if (isError) return result(x, errorOutput(messageOf(output)));
    const converted = verdict ? undefined : await tool?.toModelOutput?.({ toolCallId, input, output });
    return result(x, (converted as ToolOutput | undefined) ?? outputOf(output));
  } catch (error) {
    x.life.handOverIfEvicted();
    return result(x, errorOutput(`The call ran, but its result is withheld: ${messageOf(error)}`));
  }
}

async function execute(x: Execution, tool: BoxedTool, plan: Plan, input: unknown): Promise<CallEntry> {
  // The mark is on disk before the tool starts, so a later attempt can tell "never began" from "was cut off".
  const isFirst = await x.shelf.begin(x.id, { flush: !tool.idempotent });
  if (!isFirst && (!tool.idempotent || x.life.attempt > MAX_ATTEMPTS)) return result(x, CUT_OFF);
  let signal = x.life.signal;
  let value: unknown;
  let question: Question | undefined;
  try {
    value = await x.guard((ctx) => {
      signal = ctx.abortSignal;
      return drain(tool.execute(input, ctx));
    }, tool.timeoutMs);
    const suspension = suspensionOf(value);
    question = suspension && questionOf(suspension);
  } catch (error) {
    x.life.handOverIfEvicted();
    if (x.life.signal.aborted) return result(x, errorOutput(`The call was aborted. ${UNKNOWN}`));
    return reviewed(
      x,
      input,
      signal.aborted ? `The call ${messageOf(signal.reason)}. ${UNKNOWN}` : messageOf(error),
      true,
    );
  }
  return question ? suspended(x, plan, question) : reviewed(x, input, value, false, tool);
}

/** Throws what the model is to be told, if the call does not get to run. */
async function prepare(
  x: Execution,
  earlier: Plan | undefined,
): Promise<{ tool: BoxedTool; plan: Plan; input: unknown }> {
  const { host, definition, call, job } = x;
  if (job.answer && !job.answer.ok)
    throw new Error(`The request was declined${job.answer.reason ? `: ${job.answer.reason}` : '.'}`);
  if (x.flaw) throw new Error(x.flaw);
  return x.guard(async (ctx) => {
    const { tools } = definition.toolbox.tools.has(call.toolName)
      ? definition.toolbox
      : await allToolsOf(host, definition, ctx.abortSignal);
    const tool = tools.get(call.toolName);
    if (!tool)
      throw new Error(`There is no tool "${call.toolName}". The tools are: ${[...tools.keys()].join(', ') || 'none'}.`);
    const hooks = [definition.agent.beforeTool, host.options.beforeTool].filter((hook) => hook !== undefined);
    const plan = earlier ?? (await clear(call.toolName, tool, call.input, hooks, ctx));
    return { tool, plan, input: await clearedInput(tool, plan) };
  });
}

async function settle(x: Execution): Promise<CallEntry> {
  const earlier = x.job.round > 0 ? await x.shelf.get<CallEntry>(idOf(x.job, x.job.round - 1)) : undefined;
  const prepared = await prepare(x, earlier?.plan).catch(messageOf);
  x.life.handOverIfEvicted();
  // An earlier attempt may have been cleared where this one is not. To say "not run", or to ask, would run it twice.
  const isCleared = typeof prepared !== 'string' && prepared.plan.questions.length === 0;
  if (!isCleared && (await x.shelf.hasBegun(x.id))) return result(x, CUT_OFF);
  if (typeof prepared === 'string') return result(x, errorOutput(prepared));
  const { tool, plan, input } = prepared;
  const [question, ...questions] = plan.questions;
  if (question) return suspended(x, { ...plan, questions }, question);
  return x.call.toolName === TASK && x.definition.team.length > 0 ? delegated(x, plan) : execute(x, tool, plan, input);
}

async function once(host: Host, scope: Scope, id: string, work: () => Promise<CallEntry>): Promise<ToolOutcome> {
  const shelf = host.conversations.shelfOf(scope);
  return ((await shelf.find<CallEntry>(id)) ?? (await shelf.put(id, await work()))).outcome;
}

export function runTool(host: Host, scope: Scope, job: ToolJob, life: Life): Promise<ToolOutcome> {
  const id = idOf(job, job.round);
  return once(host, scope, id, async () => settle(await open(host, scope, job, life, id)));
}

/** Runs `afterTool` on what a child returned for a `task` call. */
export function reviewTask(
  host: Host,
  scope: Scope,
  job: JobInput<'review'>,
  life: Life,
): Promise<JobOutcome<'review'>> {
  const id = idOf(job, 'review');
  return once(host, scope, id, async () => {
    const x = await open(host, scope, job, life, id);
    const plan = (await x.shelf.find<CallEntry>(idOf(job, job.round)))?.plan;
    const output = await outputOfTask(x.shelf, job.task);
    return reviewed(
      x,
      plan?.input ?? x.call.input,
      'value' in output ? output.value : null,
      job.task.status !== 'done',
    );
  }) as Promise<JobOutcome<'review'>>;
}
