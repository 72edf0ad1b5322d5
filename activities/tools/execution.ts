// One execution of one call: what it works with, and the context that user code gets.
import { createHash } from 'node:crypto';
import type { ModelMessage, ToolCallPart } from 'ai';
import type { Scope, ToolJob, ToolOutcome } from '../../workflows/protocol/jobs.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { jsonBytes } from '../../workflows/protocol/text.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { withTimeout } from '../abort.ts';
import type { Definition } from '../definitions.ts';
import { READER_FILE_BYTES, withFileData } from '../../transcripts/file-data.ts';
import { definitionOf, hookContextOf, type Host } from '../host.ts';
import type { RunningJob } from '../running-activity.ts';
import type { TreeStore } from '../../transcripts/tree-store.ts';
import type { ToolContext } from '../tool.ts';
import { callsOf } from '../../transcripts/messages.ts';
import { Charges } from './charges.ts';

const DEFAULT_TIMEOUT_MS = 600_000;

export interface Execution {
  host: Host;
  scope: Scope;
  store: TreeStore;
  definition: Definition;
  job: ToolJob;
  activity: RunningJob;
  /** The id of this execution's entry. */
  id: string;
  call: ToolCallPart;
  flaw: string | undefined;
  /** The JSON of the input that an approver gave the call, once that is known. */
  editedTo?: string;
  charges: Charges;
  wakes: NonNullable<ToolOutcome['wakes']>;
  /** Runs user code with a context whose signal aborts on an interrupt or after `timeoutMs`. */
  guard<T>(work: (ctx: ToolContext) => T | PromiseLike<T>, timeoutMs?: number): Promise<T>;
}

export const idOf = ({ step, index }: ToolJob, round: number | string): string => `${step}.${index}.${round}`;

/** Changes the context in place: to spread it would copy the transcript. Each use of `guard` has its own. */
export const withAnswer = (ctx: ToolContext, answer: ToolContext['answer']): ToolContext =>
  Object.assign(ctx, { answer });

function wakeOf({ noWakes }: ToolJob, earlier: Execution['wakes'], given: object): Execution['wakes'][number] {
  if (noWakes) throw new Error(`wake: no wake can be set for this handle: ${noWakes}`);
  const parsed = parseVerb('wake', { at: null, ...(JSON.parse(JSON.stringify(given)) as object) });
  if (!parsed.ok) throw new TypeError(parsed.error);
  const { prompt, ifBusy, at = '' } = parsed.value;
  if (jsonBytes([earlier, prompt]) > LIMITS.wakeBytes)
    throw new Error(`wake: a handle's wakes may have ${LIMITS.wakeBytes} bytes (wakeBytes)`);
  return { prompt, ifBusy, at };
}

export async function openExecution(
  host: Host,
  scope: Scope,
  job: ToolJob,
  activity: RunningJob,
  id: string,
): Promise<Execution> {
  const { last, items, hasFiles } = await host.conversations.load(scope, job.step);
  const store = host.conversations.storeOf(scope);
  const call = callsOf(last?.reply)[job.index];
  if (!call) throw new Error(`The entry ${job.step} has no call ${job.index}`);
  const idempotencyKey = createHash('sha256')
    .update(`${scope.run} ${job.step} ${job.index}`)
    .digest('hex')
    .slice(0, 32);
  const earlier = (): ModelMessage[] => items.slice(0, -1).map(({ message }) => message);
  const withFiles = hasFiles && (await withFileData(store, earlier(), { maxBytes: READER_FILE_BYTES }));
  const charges = new Charges(store, id, call.toolName);
  charges.mayHaveEarlier = activity.attempt > 1;
  const wakes: Execution['wakes'] = [];
  const contextWith = (signal: AbortSignal): ToolContext => {
    let copy: ToolContext['messages'] | undefined;
    return {
      ...hookContextOf(scope, signal),
      toolCallId: call.toolCallId,
      answer: job.answer,
      idempotencyKey,
      charge: charges.add,
      wake: (prompt, options) => Promise.resolve(void wakes.push(wakeOf(job, wakes, { ...options, prompt }))),
      // Few tools look, and the cached transcript must not be theirs to change.
      get messages() {
        return (copy ??= structuredClone(withFiles || earlier()));
      },
    };
  };
  const guard: Execution['guard'] = (work, timeoutMs = DEFAULT_TIMEOUT_MS) =>
    withTimeout(activity.signal, timeoutMs, (signal) => work(contextWith(signal)));
  return {
    host,
    scope,
    store,
    definition: definitionOf(host, scope),
    job,
    activity,
    id,
    call,
    flaw: last?.flaws?.[job.index],
    charges,
    wakes,
    guard,
  };
}
