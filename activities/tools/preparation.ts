// What a round of a call starts from: the model's input, or an earlier round's plan and the answer to its question.
import { activityInfo } from '@temporalio/activity';
import { type CallEntry, DECLINED, type Plan } from '../../transcripts/entries.ts';
import { isPlainObject } from '../../transcripts/values.ts';
import type { Question } from '../../workflows/protocol/jobs.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import type { Answer } from '../../workflows/protocol/types.ts';
import type { BeforeTool } from '../agent.ts';
import type { ToolContext } from '../tool.ts';
import { checkTaskQueue } from '../validate.ts';
import { shownOf } from './approved-input.ts';
import { type BoxedTool, check, clear, clearedInput, isOwnApproval } from './clearance.ts';
import { askedAgain, isEdit } from './edits.ts';
import { type Execution, idOf, withAnswer } from './execution.ts';
import { findTool } from './lookup.ts';
import { findStanding, keepStanding } from './standing-approvals.ts';

/** The request that this round's answer is to. */
interface Asked {
  plan: Plan;
  question: Question;
  /** The tool had begun, so the question is its own `suspend`. Any other comes from the plan. */
  byTool: boolean;
}

interface Cleared extends Pick<CallEntry, 'repeats'> {
  plan: Plan;
  input: unknown;
}

interface Prepared extends Cleared {
  tool: BoxedTool;
  /** Set if it is for another worker to run. */
  taskQueue?: string;
}

/** A call that runs on another queue has a second entry for the round, by the worker there. */
export const roundThere = (round: number): string => `${round}.there`;

async function lastAsked({ store, job }: Execution): Promise<Asked | undefined> {
  if (job.round === 0 || job.taskQueue) return undefined;
  let id = idOf(job, job.round - 1);
  let entry = await store.get<CallEntry>(id);
  if (entry.outcome.kind === 'cleared') entry = await store.get<CallEntry>((id = idOf(job, roundThere(job.round - 1))));
  const { plan, outcome, repeats } = entry;
  if (!plan || outcome.kind !== 'suspended') return undefined;
  return { plan, ...(repeats ?? { question: outcome.question, byTool: await store.hasBegun(id) }) };
}

async function queueOf({ taskQueue }: BoxedTool, ctx: ToolContext): Promise<string | undefined> {
  const name = typeof taskQueue === 'function' ? await taskQueue(ctx) : taskQueue;
  if (name !== undefined) checkTaskQueue(name);
  return name === activityInfo().taskQueue ? undefined : name;
}

function hooksOf({ definition, host }: Execution): BeforeTool[] {
  return [definition.agent.beforeTool, host.options.beforeTool].filter((hook) => hook !== undefined);
}

function clearModelsInput(exec: Execution, tool: BoxedTool, ctx: ToolContext): Promise<Cleared> {
  const { toolName: name, input } = exec.call;
  const ownApproval = (): Promise<Answer | undefined> =>
    findStanding(exec.store, { name, description: tool.description });
  return clear(name, tool, input, hooksOf(exec), ctx, { ownApproval });
}

/** Why an approver's input cannot run, if it cannot. */
function flawOfEdit({ definition, call }: Execution, tool: BoxedTool, input: unknown): Promise<string | undefined> {
  const builtIn = definition.builtIns.get(call.toolName);
  if (builtIn && !builtIn.isEditable) return Promise.resolve(`${call.toolName} can only be approved or declined.`);
  // A JSON Schema may come with nothing that validates it.
  if (isPlainObject(call.input) && !isPlainObject(input)) return Promise.resolve('It must be a JSON object.');
  return check(tool, input).then(() => undefined, messageOf);
}

async function clearAnswered(exec: Execution, tool: BoxedTool, asked: Asked, ctx: ToolContext): Promise<Cleared> {
  const { store, call } = exec;
  const { answer } = exec.job;
  const { plan, question, byTool } = asked;
  const edit = isEdit(answer, plan) ? answer : undefined;
  const flaw = edit && (await flawOfEdit(exec, tool, edit.input));
  if (flaw) {
    const questions = [askedAgain(question, flaw), ...plan.questions];
    return { plan: { ...plan, questions }, input: undefined, repeats: { question, byTool } };
  }
  const isOwn = !byTool && (await isOwnApproval(tool, plan, question, hooksOf(exec), ctx));
  if (isOwn && answer?.always)
    await keepStanding(store, { name: call.toolName, description: tool.description }, answer);
  // To the tool an answer may mean "go ahead", so it must not get one that was given to a hook alone.
  if (!edit) return { plan: byTool || isOwn ? { ...plan, answer } : plan, input: await clearedInput(tool, plan) };

  exec.editedTo = shownOf(edit.input);
  // Hooks judge it as they judge a model's. It answers the tool's own approval, and the question that it came with.
  const granted = { ownApproval: () => Promise.resolve(edit), question };
  const fresh = await clear(call.toolName, tool, edit.input, hooksOf(exec), withAnswer(ctx, undefined), granted);
  exec.editedTo = fresh.plan.shown;
  return { ...fresh, plan: { ...fresh.plan, isEdited: true, ...((byTool || isOwn) && { answer }) } };
}

/** Gives what the model is to be told, if the call does not get to run. */
export async function prepare(exec: Execution): Promise<Prepared | string> {
  const { store, job } = exec;
  // The plan of the worker that sent the call here.
  const sent = job.taskQueue ? (await store.get<CallEntry>(idOf(job, job.round))).plan : undefined;
  const asked = await lastAsked(exec);
  const earlier = sent ?? asked?.plan;
  if (earlier?.isEdited) exec.editedTo = earlier.shown;
  if (job.answer && !job.answer.ok) return `${DECLINED}${job.answer.reason ? `: ${job.answer.reason}` : '.'}`;
  if (exec.flaw) return exec.flaw;
  const prepared = exec.guard(async (ctx) => {
    const tool = await findTool(exec, ctx);
    if (sent) return { tool, plan: sent, input: await clearedInput(tool, sent) };
    const taskQueue = await queueOf(tool, ctx);
    const cleared = await (asked ? clearAnswered(exec, tool, asked, ctx) : clearModelsInput(exec, tool, ctx));
    return { tool, taskQueue, ...cleared };
  });
  return prepared.catch(messageOf);
}
