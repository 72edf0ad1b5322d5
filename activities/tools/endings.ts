// The ways in which an execution ends, each as the entry that records it.
import type { Question } from '../../workflows/protocol/jobs.ts';
import { jsonBytes, messageOf, preview } from '../../workflows/protocol/text.ts';
import { nestsTooDeeply } from '../../workflows/protocol/verbs.ts';
import type { CallEntry, Plan, TextEntry, ToolOutput } from '../../transcripts/entries.ts';
import { tokensOfFiles } from '../items.ts';
import { reported } from '../warnings.ts';
import type { BoxedTool } from './clearance.ts';
import { withEditNote } from './edits.ts';
import type { Execution } from './execution.ts';
import { filesOf, textOfOutput } from '../../transcripts/output-text.ts';
import { errorOutput, fit, outputOf } from './outputs.ts';

const DEFAULT_OUTPUT_BYTES = 256 * 1024;
/** No budget counts a call's rounds, so a tool that always asks and a `waitFor` that always approves would never end. */
const MAX_REQUESTS_PER_CALL = 20;

export async function result(exec: Execution, given: ToolOutput): Promise<CallEntry> {
  const { host, scope, store, id, job, call, editedTo } = exec;
  const warnings: string[] = [];
  const fitted = await fit(given, host.options.maxToolOutputBytes ?? DEFAULT_OUTPUT_BYTES, {
    put: (bytes) => store.putFile(bytes),
    warn: (warning) => void warnings.push(`the tool ${call.toolName}: ${warning}`),
  });
  const output = editedTo === undefined ? fitted : withEditNote(fitted, editedTo);
  const start = preview(textOfOutput(fitted), Math.min(job.inlineBytes, 100));
  // The handle reserves a token for each byte.
  const bytes = jsonBytes(output) + tokensOfFiles(filesOf(output));
  return { output, outcome: { kind: 'result', ref: id, bytes, preview: start, ...reported(scope, warnings) } };
}

/** Engine 1 cannot act on the entry's outcome. Its handle moves on once this call is over. */
export function forLaterEngine(exec: Execution, entry: CallEntry): Promise<CallEntry> {
  if (exec.job.engine) return Promise.resolve(entry);
  return result(exec, errorOutput('Not run, since Coppice was being upgraded. Make the call again.'));
}

export async function suspended(exec: Execution, plan: Plan, question: Question): Promise<CallEntry> {
  const { store, id, job, call, activity } = exec;
  if (job.round >= MAX_REQUESTS_PER_CALL) {
    const limit = `a call may ask at most ${MAX_REQUESTS_PER_CALL} times (requestsPerCall)`;
    return result(exec, errorOutput(`The call was stopped unfinished: it asked again, and ${limit}.`));
  }
  const { kind, timeoutMs, ...asked } = question;
  const details = { ...asked, tool: { name: call.toolName, input: JSON.parse(plan.shown) as unknown } };
  if (!nestsTooDeeply(details) && jsonBytes(details) <= job.inlineBytes) {
    return { plan, outcome: { kind: 'suspended', question: { kind, timeoutMs, ...details } } };
  }
  const ref = `${id}~${activity.attempt}:request`;
  await store.put<TextEntry>(ref, { text: JSON.stringify(details) });
  const room = Math.floor(job.inlineBytes / 2);
  const stored = { ref, preview: preview(`${call.toolName} ${plan.shown}`, room) };
  return {
    plan,
    outcome: { kind: 'suspended', question: { kind, timeoutMs, prompt: preview(asked.prompt, room), stored } },
  };
}

/** Shows a result to `afterTool`, and makes it the model's. If the hook throws, the model does not see the result. */
export async function reviewed(
  exec: Execution,
  input: unknown,
  value: unknown,
  isError: boolean,
  tool?: BoxedTool,
): Promise<CallEntry> {
  const { toolName: name, toolCallId } = exec.call;
  const { afterTool } = exec.definition.agent;
  try {
    const replacement =
      afterTool && (await exec.guard((ctx) => afterTool({ name, input, output: value, isError }, ctx)));
    const output = replacement ? replacement.output : value;
    if (isError) return await result(exec, errorOutput(messageOf(output)));
    const converted = replacement ? undefined : await tool?.toModelOutput?.({ toolCallId, input, output });
    return await result(exec, (converted as ToolOutput | undefined) ?? (await outputOf(output)));
  } catch (error) {
    exec.activity.handOverIfEvicted();
    return result(exec, errorOutput(`The call ran, but its result is withheld: ${messageOf(error)}`));
  }
}
