// Makes the chunks of one assistant message from a conversation's events.
import type { UIMessageChunk } from 'ai';
import type { TreeEvent } from '../../../transcripts/events/public.ts';
import type { RequestOutcome } from '../../../workflows/protocol/events.ts';
import type { ChatAgent, ChatRequest } from '../../browser/messages.ts';
import { type Chat, mayAnswer, type RequestEvent } from './conversation.ts';
import { errorTextOf, isDeclined, requestData, standInCall, tailOf } from './parts.ts';
import { StepText } from './step-text.ts';

interface Call {
  toolCallId: string;
  toolName: string;
  input: unknown;
  /** The step that has its part, or null if the page has none. */
  step: number | null;
  isAnswered?: true;
  isDenied?: true;
}

export function closingChunk(toolCallId: string, isApproved: boolean): UIMessageChunk {
  return isApproved
    ? { type: 'tool-output-available', toolCallId, output: 'approved' }
    : { type: 'tool-output-denied', toolCallId };
}

export class ReplyChunks {
  #chunks: UIMessageChunk[] = [];
  readonly #text: StepText;
  readonly #calls = new Map<string, Call>();
  readonly #requests = new Map<string, ChatRequest>();
  /** For each call whose request has closed, the last chunk that says how it stands. */
  readonly #closings = new Map<string, UIMessageChunk>();
  /** By their handles. */
  readonly #agents = new Map<string, ChatAgent>();
  readonly #changedAgents = new Set<ChatAgent>();
  #step = 0;
  /** The present step is that of a model call that has not ended. */
  #isWriting = false;

  constructor(private readonly chat: Chat) {
    this.#text = new StepText(chat.resetStep);
  }

  /** The chunks since the last time. Text that may yet be reset is held back unless the log has been read to its end. */
  take(isCaughtUp: boolean): UIMessageChunk[] {
    if (isCaughtUp && !this.#text.isEmpty) this.#write(this.#text.news());
    for (const data of this.#changedAgents)
      this.#chunks.push({ type: 'data-agent', id: data.toolCallId, data: { ...data } });
    this.#changedAgents.clear();
    return this.#chunks.splice(0);
  }

  /** Drops the chunks so far, since the page has this message already, with the parts of these calls. */
  skipTo(shownCalls: Set<string>): void {
    this.take(true);
    this.#text.forgetParts();
    for (const call of this.#calls.values()) if (!shownCalls.has(call.toolCallId)) call.step = null;
  }

  end(): UIMessageChunk[] {
    if (!this.#text.isEmpty) this.#write(this.#text.end());
    return [...this.take(false), ...(this.#step > 0 ? [{ type: 'finish-step' } as const] : [])];
  }

  async add(event: TreeEvent): Promise<void> {
    if (event.type === 'request') return this.open(event);
    if (event.type === 'request-closed') return this.close(event.id, event.outcome, event.input);
    if (event.handle !== this.chat.target.handle) return this.#addOfAgent(event);
    switch (event.type) {
      case 'text-delta':
      case 'reasoning-delta':
        return this.#text.add(event.type === 'text-delta' ? 'text' : 'reasoning', event.text);
      case 'reset':
        return this.#text.reset();
      case 'model-call':
        if (event.error !== undefined || event.isSummary) return;
        this.#write(this.#text.end());
        this.#isWriting = false;
        return;
      case 'tool-call':
        return void this.#show({ toolCallId: event.id, toolName: event.name, input: event.input, step: null });
      case 'tool-progress':
        return this.#output(event.id, { type: 'tool-output-available', output: event.value, preliminary: true });
      case 'tool-result':
        if (event.background) return this.#sendAway(event.id, event.output);
        if (isDeclined(event)) return this.#output(event.id, { type: 'tool-output-denied' });
        return event.isError
          ? this.#output(event.id, { type: 'tool-output-error', errorText: errorTextOf(event.output) })
          : this.#output(event.id, { type: 'tool-output-available', output: event.output });
      case 'child': {
        const { child, agent, toolCallId } = event;
        if (!toolCallId) return;
        const data: ChatAgent = { agent, toolCallId, status: 'running', text: '' };
        this.#agents.set(child, data);
        this.#changedAgents.add(data);
      }
    }
  }

  async open({ request, toolCallId, handle }: Pick<RequestEvent, 'request' | 'toolCallId' | 'handle'>): Promise<void> {
    if (this.#requests.has(request.id)) return;
    const asker = handle === this.chat.target.handle ? this.#calls.get(toolCallId ?? '') : undefined;
    const own = asker?.isAnswered ? undefined : asker;
    const data = requestData(request, await mayAnswer(this.chat, request), own?.toolCallId);
    this.#requests.set(request.id, data);
    if (data.toolCallId) {
      // The AI SDK sends answers once no call of the last step is open, so these share a step apart from the call above them.
      if (!own && !this.#isWriting && !this.#hasOpenStandIn()) this.#startStep();
      // A hook may have changed the input, and a person must see what is going to run.
      this.#show(own ? { ...own, input: request.tool?.input ?? own.input } : { ...standInCall(request), step: null });
      this.#chunks.push({ type: 'tool-approval-request', approvalId: request.id, toolCallId: data.toolCallId });
    }
    this.#tell(data);
  }

  close(id: string, outcome: RequestOutcome, input?: unknown): void {
    const data = this.#requests.get(id);
    if (data?.state !== 'open') return;
    data.state = outcome;
    this.#tell(data);
    const call = this.#calls.get(data.toolCallId ?? '');
    if (!call || call.step === null || call.isAnswered) return;
    const { toolCallId } = call;
    const [isOwn, isApproved] = [toolCallId !== id, outcome === 'answered'];
    const closing = { ...closingChunk(toolCallId, isApproved), ...(isOwn && isApproved && { preliminary: true }) };
    this.#closings.set(toolCallId, closing);
    if (isOwn && outcome === 'withdrawn') return;
    if (isOwn && isApproved && call.step === this.#step) this.#show({ ...call, input: input ?? call.input });
    else this.#chunks.push(closing);
    if (!isApproved) call.isDenied = true;
  }

  /** Tells a page that has answered too late what became of the request. */
  retell(id: string): void {
    const data = this.#requests.get(id);
    if (!data) return;
    this.#tell(data);
    const closing = this.#closings.get(data.toolCallId ?? '');
    if (closing && this.#calls.get(data.toolCallId ?? '')?.step !== null) this.#chunks.push(closing);
  }

  #tell(request: ChatRequest): void {
    this.#chunks.push({ type: 'data-request', id: request.id, data: { ...request } });
  }

  #hasOpenStandIn(): boolean {
    return [...this.#requests.values()].some(
      ({ id, state }) => state === 'open' && this.#calls.get(id)?.step === this.#step,
    );
  }

  #startStep(): void {
    this.#chunks.push(...(this.#step++ > 0 ? [{ type: 'finish-step' } as const] : []), { type: 'start-step' });
  }

  #write(chunks: Generator<UIMessageChunk>): void {
    if (!this.#isWriting) this.#startStep();
    this.#isWriting = true;
    this.#chunks.push(...chunks);
  }

  /** A page finds a part to change its input only in the last step, and would add a second. */
  #show(call: Call): Call {
    const { toolCallId, toolName, input, step } = call;
    if (step === null || step === this.#step)
      this.#chunks.push({ type: 'tool-input-available', toolCallId, toolName, input });
    const shown = { ...call, step: step ?? this.#step };
    this.#calls.set(toolCallId, shown);
    return shown;
  }

  #output(toolCallId: string, chunk: { type: string; preliminary?: true } & Record<string, unknown>): void {
    const known = this.#calls.get(toolCallId);
    if (!known || known.isDenied || (known.isAnswered && chunk.preliminary)) return;
    const call = known.step === null ? this.#show(known) : known;
    if (!chunk.preliminary) call.isAnswered = true;
    const output = { ...chunk, toolCallId } as UIMessageChunk;
    if (this.#closings.has(toolCallId)) this.#closings.set(toolCallId, output);
    this.#chunks.push(output);
  }

  /** Its output stays preliminary until its own result comes, and a request of its gets a part of its own. */
  #sendAway(toolCallId: string, output: unknown): void {
    this.#output(toolCallId, { type: 'tool-output-available', output, preliminary: true });
    const call = this.#calls.get(toolCallId);
    if (call) call.isAnswered = true;
  }

  #addOfAgent(event: TreeEvent): void {
    const data = this.#agents.get(event.handle);
    if (!data) return;
    if (event.type === 'text-delta') Object.assign(data, { status: 'running', text: tailOf(data.text + event.text) });
    else if (event.type === 'reset') data.text = '';
    else if (event.type === 'tool-call') Object.assign(data, { status: 'running', tool: event.name });
    else if (event.type === 'tool-result') Object.assign(data, { status: 'running', tool: undefined, text: '' });
    else if (event.type === 'result')
      Object.assign(data, { status: event.result.status, text: tailOf(event.result.text), tool: undefined });
    else return;
    this.#changedAgents.add(data);
  }
}
