// Writes the chain that a new handle starts from. It is a copy, so it outlasts the tree that it came from.
import { randomUUID } from 'node:crypto';
import type { AssistantModelMessage, ModelMessage, ToolCallPart, ToolResultPart } from 'ai';
import type { CallResult, Head, Position, Unsaved } from '../workflows/protocol/jobs.ts';
import { jsonBytes, preview, type TextOrRef } from '../workflows/protocol/text.ts';
import { type CallEntry, INVALID_NAME, isLegalName, type StepEntry } from './entries.ts';
import { textPartsOf, tokenBoundOf } from './file-data.ts';
import type { Part } from './files.ts';
import { callsOf, messagesOf } from './messages.ts';
import { HISTORY_OWNER } from './pages.ts';
import { putPrompt, storePart, storePrompt, UnfitContent } from './prompts.ts';
import type { TreeStore } from './tree-store.ts';
import { wellFormed } from './values.ts';

const NO_RESULT: CallResult = { error: 'This call has no result in the history that was given. It was not run again.' };
/** Covers that error, with a result's framing. */
const NO_RESULT_TOKENS = 256;

/** Takes messages in order, and gives every call a result, so that nothing is left to run. */
class ChainWriter {
  readonly #owner = HISTORY_OWNER + randomUUID();
  #entries = 0;
  #end: Head = { head: null, size: 0 };
  #before: Unsaved[] = [];
  #calls: ToolCallPart[] = [];
  #results: (CallResult | undefined)[] = [];

  constructor(private readonly store: TreeStore) {}

  newId(): string {
    return `${this.#owner}#${++this.#entries}`;
  }

  #closeCalls(): void {
    if (this.#calls.length === 0) return;
    const results = this.#calls.map((_, index) => this.#results[index] ?? NO_RESULT);
    this.#end.size += NO_RESULT_TOKENS * results.filter((result) => result === NO_RESULT).length;
    this.#before.push({ results });
    [this.#calls, this.#results] = [[], []];
  }

  addPrompt(user: TextOrRef, marks?: { refused?: true; isOwn?: true }): void {
    this.#closeCalls();
    this.#before.push({ user, ...marks });
    this.#end.size += user.bytes;
  }

  async addResult(part: ToolResultPart): Promise<void> {
    const { toolCallId, output } = part;
    const index = this.#calls.findIndex((call, place) => call.toolCallId === toolCallId && !this.#results[place]);
    if (index < 0)
      throw new UnfitContent(`the result for "${preview(toolCallId, 80)}" answers no call of the reply before it`);
    const ref = this.newId();
    await this.store.put<Pick<CallEntry, 'output'>>(ref, { output: wellFormed(output) });
    this.#results[index] = { ref, bytes: jsonBytes(output) };
    this.#end.size += tokenBoundOf({ role: 'tool', content: [part] });
  }

  /** `calls` are the reply's, with the ids by which the results to come name them. */
  async endStep(step: Omit<StepEntry, 'before'>, calls = callsOf(step.reply)): Promise<void> {
    this.#closeCalls();
    const { reply, outcome } = step;
    const head = this.newId();
    await this.store.put<StepEntry>(head, { ...step, before: this.#before.splice(0) }, this.#end.head);
    const size = outcome && 'size' in outcome ? outcome.size : this.#end.size + (reply ? tokenBoundOf(reply) : 0);
    this.#end = { head, size };
    this.#calls = calls;
  }

  async finish(): Promise<Head> {
    if (this.#before.length + this.#calls.length > 0) await this.endStep({});
    return this.#end;
  }
}

/** Like a model's own call, it is stored with a name that providers take, and an id that no other in its reply has. */
function importedCall(call: ToolCallPart, earlier: object[]): ToolCallPart {
  const { toolCallId, toolName, providerExecuted } = call;
  if (providerExecuted) return call;
  const isTaken = earlier.some((part) => 'toolCallId' in part && part.toolCallId === toolCallId);
  const name = toolName.replace(/[^\w-]/g, '_').slice(0, 64);
  return {
    ...call,
    toolCallId: isTaken ? randomUUID() : toolCallId,
    toolName: isLegalName(name) ? name : INVALID_NAME,
  };
}

async function importedReply(store: TreeStore, reply: AssistantModelMessage): Promise<AssistantModelMessage> {
  if (typeof reply.content === 'string') return wellFormed(reply);
  const content: Exclude<AssistantModelMessage['content'], string> = [];
  for (const part of reply.content) {
    if (part.type === 'file' || part.type === 'text') content.push(await storePart(store, part));
    else if (part.type === 'tool-call') content.push(importedCall(wellFormed(part), content));
    else if (part.type !== 'tool-approval-request') content.push(wellFormed(part));
  }
  return { ...reply, content };
}

/** The AI SDK's requests for approval, and their answers, are left out. */
export async function importMessages(store: TreeStore, messages: ModelMessage[]): Promise<Head> {
  const writer = new ChainWriter(store);
  for (const message of messages) {
    if (message.role === 'system')
      throw new UnfitContent("a system message cannot be part of it; put that text in the agent's instructions");
    if (message.role === 'user') writer.addPrompt(await storePrompt(store, writer.newId(), message.content));
    else if (message.role === 'assistant')
      await writer.endStep({ reply: await importedReply(store, message) }, callsOf(message));
    else for (const part of message.content) if (part.type === 'tool-result') await writer.addResult(part);
  }
  return writer.finish();
}

/** Keeps what the steps know besides their messages, such as summaries and who made each reply. */
export async function copyTranscript(from: TreeStore, { head, unsaved }: Position, to: TreeStore): Promise<Head> {
  const writer = new ChainWriter(to);
  const copyFiles = async (message: ModelMessage): Promise<void> => {
    for (const { file } of textPartsOf(message)) {
      const bytes = file?.id && (await from.file(file.id));
      if (bytes) await to.putFile(bytes);
    }
  };
  let reply: ModelMessage | undefined;
  const copyBefore = async (before: Unsaved[]): Promise<void> => {
    for (const item of before) {
      const [message] = await messagesOf(from, reply, [item]);
      if (!message) continue;
      await copyFiles(message);
      if ('user' in item)
        writer.addPrompt(await putPrompt(to, writer.newId(), message.content as Part[]), {
          refused: item.refused,
          isOwn: item.isOwn,
        });
      else for (const part of message.content as ToolResultPart[]) await writer.addResult(part);
    }
  };
  for (const { step } of head === null ? [] : await from.links(head, null)) {
    await copyBefore(step.before);
    reply = step.reply;
    if (reply) await copyFiles(reply);
    await writer.endStep({ ...step, stretch: undefined });
  }
  await copyBefore(unsaved);
  return writer.finish();
}
