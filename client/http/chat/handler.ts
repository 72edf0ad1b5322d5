// The routes of a chat. Each finds the chat's id, asks `authorize`, and only then looks at the rest.
import type { UIMessageChunk } from 'ai';
import { kindOf } from '../../../transcripts/values.ts';
import { AGENT_NAME, childIdOf, ROOT } from '../../../workflows/protocol/names.ts';
import { parseTreeId } from '../../../workflows/protocol/verbs.ts';
import { type Coppice, linkOf } from '../../coppice.ts';
import { CoppiceError, refusal } from '../../errors.ts';
import { requireStore } from '../../operations/from-store.ts';
import { checkOptions } from '../../operations/input.ts';
import { send } from '../../operations/verbs.ts';
import { eventStream, HttpRefusal, PRIVATE, readJson, textResponse } from '../exchange.ts';
import { chatIdIn, chatIdOf, postedIn } from './body.ts';
import { type Chat, type ChatAccess, latestReply, standingOf } from './conversation.ts';
import { pageOf } from './pages.ts';
import { act, refused, type Streamed } from './posts.ts';
import { replyBatches } from './replies.ts';

export interface ChatHandlerOptions {
  /** A client with the `store` option. */
  coppice: Coppice;
  /** The name of the agent that each conversation is with. */
  agent: string;
  /** Is asked on every route. Null answers 403. The request's body has been read by then. */
  authorize: (request: Request, chatId: string) => ChatAccess | null | Promise<ChatAccess | null>;
  /** Default: 32 MiB. */
  maxBodyBytes?: number;
  /** Set it if all pages have version 7.1 or later of the AI SDK, whose streams can take text back. */
  resetStep?: boolean;
  /** Is told what lies behind a 503, or a stream that had to be given up. Default: `console.error`. */
  onError?: (error: Error) => void;
}

const DEFAULT_BODY_BYTES = 32 * 1024 * 1024;
const ACCESS_FIELDS = ['id', 'budget', 'context', 'history', 'inboxCap', 'shutdownMs', 'mayAnswer', 'by'];
const UI_STREAM = { 'x-vercel-ai-ui-message-stream': 'v1' };
const UNAVAILABLE = 'The chat is not available now. Try again in a moment.';

const nothing = (): Response => new Response(null, { status: 204, headers: PRIVATE });

function streamOf(chat: Chat, request: Request, streamed: Streamed): Response {
  async function* batches(signal: AbortSignal): AsyncGenerator<UIMessageChunk[], void, void> {
    if (Array.isArray(streamed)) return yield streamed;
    try {
      yield* replyBatches(chat, { ...streamed.source, signal }, streamed.wanted);
    } catch (error) {
      if (signal.aborted) return;
      chat.onError(error as Error);
      yield [{ type: 'error', errorText: UNAVAILABLE }];
    }
  }
  return eventStream(batches, request, UI_STREAM);
}

type Route = [method: string, answer: (chat: Chat, request: Request) => Promise<Response>];

const ROUTES: Record<string, Route> = {
  stream: [
    'GET',
    async (chat, request) => {
      const standing = await standingOf(chat);
      const reply = standing && (await latestReply(standing));
      if (!standing || !reply?.isOpen) return nothing();
      return streamOf(chat, request, { source: standing.source, wanted: { after: reply.seq - 1 } });
    },
  ],
  messages: ['GET', async (chat, request) => Response.json(await pageOf(chat, request), { headers: PRIVATE })],
  stop: [
    'POST',
    async (chat) => {
      if ((await standingOf(chat))?.isLive) await send(chat.target, 'interrupt', {});
      return nothing();
    },
  ],
};

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new HttpRefusal(400, "id: the chat's id is not percent-encoded text.");
  }
}

function check({ coppice, agent, authorize, maxBodyBytes = DEFAULT_BODY_BYTES }: ChatHandlerOptions): void {
  const problem =
    (!linkOf.has(coppice) && 'coppice: expected a Coppice client') ||
    (!(typeof agent === 'string' && AGENT_NAME.test(agent)) && "agent: expected an agent's name") ||
    (typeof authorize !== 'function' && 'authorize is required, to say who may use which chat') ||
    (!(Number.isSafeInteger(maxBodyBytes) && maxBodyBytes > 0) && 'maxBodyBytes: expected a whole number from 1 up');
  if (problem) throw refusal({ error: `chatHandler: ${problem}` });
}

/** Serves the AI SDK's `useChat` from durable conversations with one agent. */
export function chatHandler(options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  checkOptions('chatHandler', options, ['coppice', 'agent', 'authorize', 'maxBodyBytes', 'resetStep', 'onError']);
  check(options);
  const { coppice, agent, authorize, maxBodyBytes = DEFAULT_BODY_BYTES, resetStep = false } = options;
  const { onError = console.error } = options;
  const link = linkOf.get(coppice)!;
  requireStore(link, 'chatHandler');

  async function chatOf(request: Request, chatId: string): Promise<Chat> {
    const access = await authorize(request, chatId);
    if (!access) throw new HttpRefusal(403, 'You may not use this chat.');
    // An empty list of rows, a `Response` and an `Error` have no unknown field either, and must let nobody in.
    if (kindOf(access) !== 'Object' || Object.keys(access).some((key) => !ACCESS_FIELDS.includes(key)))
      throw new TypeError(`authorize must give null, or an object with some of ${ACCESS_FIELDS.join(', ')}`);
    const tree = parseTreeId(access.id ?? chatId);
    if (!tree.ok) throw new HttpRefusal(400, tree.error);
    const target = { link, tree: tree.value, handle: childIdOf(ROOT, agent, 1) };
    return { target, agent, access, resetStep, onError };
  }

  async function route(request: Request): Promise<Response> {
    const [name = '', id] = new URL(request.url).pathname.split('/').slice(1).reverse();
    const [method, answer] = (id !== undefined && Object.hasOwn(ROUTES, name) && ROUTES[name]) || ['POST'];
    if (request.method !== method) {
      const response = textResponse(405, `This route takes the method ${method}.`);
      response.headers.set('allow', method);
      return response;
    }
    if (answer) return answer(await chatOf(request, chatIdIn(decoded(id ?? ''))), request);
    const body = await readJson(request, maxBodyBytes);
    const chat = await chatOf(request, chatIdOf(body));
    return streamOf(chat, request, await act(chat, postedIn(body)));
  }

  return (request) =>
    route(request).catch((error: unknown) => {
      // Nobody is there to be told.
      if (request.signal.aborted) return nothing();
      const refusal = error instanceof CoppiceError && error.code === 'refused' ? refused(error, 400) : error;
      if (refusal instanceof HttpRefusal) return textResponse(refusal.status, refusal.message);
      if (!(error instanceof CoppiceError)) throw error;
      // Its text can name hosts, and other people's trees.
      onError(error);
      return textResponse(503, UNAVAILABLE);
    });
}
