// Decides whether a call may run, with what input, and what a person has to be asked first.
import type { Question } from '../../workflows/protocol/jobs.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import type { Answer } from '../../workflows/protocol/types.ts';
import type { BeforeTool } from '../agent.ts';
import type { Toolbox } from '../definitions.ts';
import type { Plan } from '../../transcripts/entries.ts';
import { type SuspendOptions, suspensionOf, type ToolContext } from '../tool.ts';
import { checkSuspension } from '../validate.ts';
import { restored, shownOf } from './approved-input.ts';
import { withAnswer } from './execution.ts';
import { wellFormed } from '../../transcripts/values.ts';
import { validated } from './validated.ts';

export type BoxedTool = NonNullable<ReturnType<Toolbox['tools']['get']>>;

const APPROVAL = 'approval';

/** What has been approved already, and need not be asked. */
export interface Granted {
  ownApproval: () => Promise<Answer | undefined>;
  /** A hook's question, in every detail. */
  question?: Question;
}

const detailsOf = ({ kind, prompt, url, data }: Question): string => JSON.stringify([kind, prompt, url, data]);
const isSame = (one: Question, other?: Question): boolean => !!other && detailsOf(one) === detailsOf(other);

export function questionOf(options: SuspendOptions): Question {
  checkSuspension(options);
  return wellFormed({ ...options, kind: options.kind ?? APPROVAL });
}

export async function check(tool: BoxedTool, input: unknown): Promise<unknown> {
  return validated(tool.schema, structuredClone(input)).catch((error: unknown) => {
    throw new Error(`The arguments do not fit the tool's schema:\n${messageOf(error)}`);
  });
}

async function wantsApproval({ needsApproval }: BoxedTool, input: unknown, ctx: ToolContext): Promise<boolean> {
  return Boolean(typeof needsApproval === 'function' ? await needsApproval(input, ctx) : needsApproval);
}

/** Throws what the model is to be told, if the call may not run. */
export async function clear(
  name: string,
  tool: BoxedTool,
  given: unknown,
  hooks: BeforeTool[],
  ctx: ToolContext,
  granted: Granted,
): Promise<{ plan: Plan; input: unknown }> {
  let input = given;
  let value = await check(tool, input);
  const asked: Question[] = [];
  for (const hook of hooks) {
    let decision: Awaited<ReturnType<BeforeTool>>;
    try {
      // A copy, so that a hook changes the input only by saying so.
      decision = await hook({ name, input: wellFormed(value) }, ctx);
    } catch (error) {
      throw new Error(`Denied: ${messageOf(error)}`, { cause: error });
    }
    if (decision === undefined) continue;
    const suspension = suspensionOf(decision);
    const { deny, input: rewritten } = Object(decision) as { deny?: unknown; input?: unknown };
    const question = suspension && questionOf(suspension);
    if (question && isSame(question, granted.question)) continue;
    if (question) asked.unshift(question);
    else if (deny !== undefined) throw new Error(`Denied: ${messageOf(deny)}`);
    else if (rewritten !== undefined) value = await check(tool, (input = wellFormed(rewritten)));
    else throw new Error('Denied: beforeTool must return nothing, { input }, { deny } or suspend(…)');
  }
  const shown = shownOf(value);
  const timeoutMs = tool.approvalTimeoutMs;
  const needsApproval = await wantsApproval(tool, value, ctx);
  const answer = needsApproval ? await granted.ownApproval() : undefined;
  if (needsApproval && !answer) asked.push({ kind: APPROVAL, prompt: `Run ${name}?`, timeoutMs });
  // Every question shows the final input, so one approval serves for all who wanted one.
  const approval = asked.find(({ kind }) => kind === APPROVAL);
  if (approval) approval.timeoutMs ??= timeoutMs;
  const questions = asked.filter((question) => question.kind !== APPROVAL || question === approval);
  // `needsApproval` was given the value itself, and must not change what runs.
  return { plan: { input, shown, questions, needsApproval, answer }, input: restored(JSON.parse(shown), value) };
}

/** Whether a question of the plan is the approval that the tool itself wanted, alone or along with a hook. */
export async function isOwnApproval(
  tool: BoxedTool,
  plan: Plan,
  { kind }: Question,
  hooks: BeforeTool[],
  ctx: ToolContext,
): Promise<boolean> {
  if (kind !== APPROVAL) return false;
  if (plan.needsApproval !== undefined) return plan.needsApproval;
  // The plan is 0.1.0's. `needsApproval` may have changed its mind since, so it is asked only if a hook may have asked.
  if (hooks.length === 0) return Boolean(tool.needsApproval);
  return wantsApproval(tool, await clearedInput(tool, plan), withAnswer(ctx, undefined));
}

/** The input that an earlier execution cleared. The schema as it is now must still take it. */
export async function clearedInput(tool: BoxedTool, { input, shown }: Plan): Promise<unknown> {
  const fresh = await check(tool, input);
  if (shownOf(fresh) === shown) return fresh;
  // What was shown has its defaults filled in, so a schema without transforms gives it back as it is.
  const reparsed = await check(tool, JSON.parse(shown)).catch(() => fresh);
  return restored(JSON.parse(shown), shownOf(reparsed) === shown ? reparsed : fresh);
}
