// Turns store entries into the messages that a model or a reader gets.
import type { ModelMessage, ToolCallPart, ToolResultPart } from 'ai';
import type { CallResult, Notice, Position, TaskResult, Unsaved } from '../workflows/protocol/jobs.ts';
import type { TextOrRef } from '../workflows/protocol/text.ts';
import type { CallEntry, StepEntry, TextEntry, ToolOutput } from './entries.ts';
import { type FileDataOptions, withFileData } from './file-data.ts';
import { noticesMessage } from './notices.ts';
import type { TreeStore } from './tree-store.ts';

/** The calls that Coppice runs. A provider answers its own within the reply. */
export function callsOf(message: ModelMessage | undefined): ToolCallPart[] {
  if (message?.role !== 'assistant' || typeof message.content === 'string') return [];
  return message.content.filter((part): part is ToolCallPart => part.type === 'tool-call' && !part.providerExecuted);
}

export async function outputOfTask(store: TreeStore, { status, text, output, error }: TaskResult): Promise<ToolOutput> {
  if (output) return { type: 'json', value: JSON.parse(await store.fullText(output)) as null };
  const said = (await store.fullText(text)).toWellFormed();
  if (status === 'done') return { type: 'text', value: said || 'The agent finished without a reply.' };
  return {
    type: 'error-text',
    value: `The agent did not finish (${status}): ${error}${said && `\nIts last text:\n${said}`}`,
  };
}

export async function outputsOf(store: TreeStore, results: (CallResult | null)[]): Promise<(ToolOutput | undefined)[]> {
  const entryOf = await store.getAll(results.flatMap((result) => (result && 'ref' in result ? [result.ref] : [])));
  const outputs: (ToolOutput | undefined)[] = [];
  for (const result of results) {
    if (!result) outputs.push(undefined);
    else if ('ref' in result) outputs.push((entryOf(result.ref) as CallEntry).output);
    else if ('task' in result) outputs.push(await outputOfTask(store, result.task));
    else outputs.push({ type: 'error-text', value: result.error });
  }
  return outputs;
}

async function resultsMessage(
  store: TreeStore,
  calls: ToolCallPart[],
  results: (CallResult | null)[],
): Promise<ModelMessage> {
  const outputs = await outputsOf(store, results);
  const content = calls.flatMap(({ toolCallId, toolName }, index): ToolResultPart[] => {
    const output = outputs[index];
    return output ? [{ type: 'tool-result', toolCallId, toolName, output }] : [];
  });
  return { role: 'tool', content };
}

async function messageOfNotices(store: TreeStore, notices: Notice[]): Promise<ModelMessage> {
  const outputs = await outputsOf(
    store,
    notices.map(({ result }) => result),
  );
  return noticesMessage(
    notices.map(({ id, result }, index) => {
      const output = outputs[index] ?? { type: 'text', value: '' };
      return {
        id,
        output,
        status: 'task' in result ? result.task.status : output.type.startsWith('error') ? 'error' : 'done',
      };
    }),
  );
}

/** Providers refuse a message of white space. */
export function promptMessage({ text, parts }: TextEntry): ModelMessage {
  if (parts && text.trim()) return { role: 'user', content: parts };
  return { role: 'user', content: text.trim() ? text.toWellFormed() : '(empty)' };
}

async function userMessage(store: TreeStore, user: TextOrRef): Promise<ModelMessage> {
  return promptMessage(user.cut && user.ref ? await store.textEntry(user.ref) : user);
}

/** `previous` is the message before, whose calls the results answer. */
export async function messagesOf(
  store: TreeStore,
  previous: ModelMessage | undefined,
  unsaved: Unsaved[],
): Promise<ModelMessage[]> {
  const messages: ModelMessage[] = [];
  for (const item of unsaved) {
    if ('user' in item)
      messages.push(item.notices ? await messageOfNotices(store, item.notices) : await userMessage(store, item.user));
    else if (item.results.some(Boolean)) messages.push(await resultsMessage(store, callsOf(previous), item.results));
  }
  return messages;
}

/** Every message after the entry `after`, also those that a summary stands in for. An empty reply is left out. */
export async function readMessages(
  store: TreeStore,
  { head, unsaved }: Position,
  after: string | null,
  files: FileDataOptions,
): Promise<ModelMessage[]> {
  const earlier = after === null ? undefined : (await store.get<StepEntry>(after)).reply;
  const links = head === null || head === after ? [] : await store.links(head, after);
  const messages: ModelMessage[] = [];
  for (const { before, reply } of [...links.map(({ step }) => step), { before: unsaved }]) {
    messages.push(...(await messagesOf(store, messages.at(-1) ?? earlier, before)));
    if (reply?.content.length) messages.push(reply);
  }
  return withFileData(store, messages, files);
}
