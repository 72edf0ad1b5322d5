// Keeps a `useChat` page in step with its conversation. It runs in the browser, so it imports only types.
import type { AbstractChat } from 'ai';
import type { ChatMessage, ChatPage } from './messages.ts';

export interface FollowChatOptions {
  /** Where the handler is mounted. Default: `/api/chat`. */
  api?: string;
  /** Ends the following. */
  signal?: AbortSignal;
  /** In place of the browser's, for example to add headers. */
  fetch?: typeof fetch;
  /** Is called with each page that has been put in place. */
  onPage?: (page: ChatPage) => void;
  /** Is called with each failure, after which it tries again. */
  onError?: (error: Error) => void;
}

export interface ChatFollower {
  /** Puts the page before the first message in front, and resolves to whether there are more. */
  loadOlder: () => Promise<boolean>;
  /** Stops the reply under way. */
  interrupt: () => Promise<void>;
}

type Chat = Pick<
  AbstractChat<ChatMessage>,
  'id' | 'status' | 'error' | 'messages' | 'stop' | 'resumeStream' | 'clearError'
>;

/** `Chat` has no public way to subscribe. */
const LOOK_MS = 50;
const RETRY_MS = { first: 500, longest: 10_000 };

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const isActive = ({ status }: Chat): boolean => status === 'submitted' || status === 'streaming';

function showsDiscardedText({ messages }: Chat): boolean {
  const parts = messages.at(-1)?.parts ?? [];
  return parts.some((part) => 'providerMetadata' in part && part.providerMetadata?.coppice?.isDiscarded);
}

/** Loads the conversation into `chat`, resumes replies, and shows turns that began elsewhere, until `signal` aborts. */
export function followChat(chat: Chat, options: FollowChatOptions = {}): ChatFollower {
  const { api = '/api/chat', signal, fetch: send = fetch, onPage, onError } = options;
  let before: string | null = null;
  let loading: Promise<boolean> | undefined;
  let fromServer = new Set<string>();
  /** The network's error that cut a reply off. The next page makes up for it. */
  let cutOffBy: Error | undefined;

  async function call(route: string, method = 'GET'): Promise<Response> {
    const response = await send(`${api}/${encodeURIComponent(chat.id)}/${route}`, { method, signal });
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
  const pageAt = async (query: Record<string, string>): Promise<ChatPage> =>
    (await (await call(`messages?${new URLSearchParams(query).toString()}`)).json()) as ChatPage;

  function putInPlace(page: ChatPage): void {
    const start = page.before === null ? -1 : chat.messages.findIndex(({ id }) => id === page.messages[0]?.id);
    const older = chat.messages.slice(0, Math.max(0, start));
    if (older.length === 0) before = page.before;
    const last = chat.messages.at(-1);
    const wasFromServer = fromServer;
    fromServer = new Set(page.messages.map(({ id }) => id));
    // A message that could not be sent stays, so that it can be sent again.
    const isUnsent =
      chat.status === 'error' && last?.role === 'user' && !fromServer.has(last.id) && !wasFromServer.has(last.id);
    chat.messages = [...older, ...page.messages, ...(isUnsent ? [last] : [])];
    if (cutOffBy && chat.error === cutOffBy && !isUnsent) chat.clearError();
    onPage?.(page);
  }

  /** A replay leaves out the text of a failed try, so a stream that shows some is dropped and resumed. */
  async function untilIdle(resuming?: Promise<void>): Promise<{ isBroken: boolean }> {
    let isResuming = resuming !== undefined;
    void resuming?.finally(() => (isResuming = false));
    while ((isResuming || isActive(chat)) && !signal?.aborted) {
      await sleep(LOOK_MS);
      if (chat.status === 'streaming' && showsDiscardedText(chat)) return chat.stop().then(() => ({ isBroken: true }));
    }
    if (chat.error?.name === 'TypeError') cutOffBy = chat.error;
    return { isBroken: chat.status === 'error' };
  }

  async function follow(): Promise<void> {
    let after: string | undefined;
    for (let retryMs = RETRY_MS.first; !signal?.aborted;) {
      try {
        const page = await pageAt(after === undefined ? {} : { after });
        if (signal?.aborted) return;
        if (isActive(chat)) {
          await untilIdle();
          after = undefined;
          continue;
        }
        // An edit or an answer that failed has changed the page, and not the conversation.
        if (page.cursor !== after || chat.status === 'error') putInPlace(page);
        after = page.cursor;
        if (page.isBusy && (await untilIdle(chat.resumeStream())).isBroken) {
          after = undefined;
          if (chat.status === 'error') await sleep(RETRY_MS.first);
        }
        retryMs = RETRY_MS.first;
      } catch (error) {
        if (signal?.aborted) return;
        onError?.(error as Error);
        after = undefined;
        await sleep(retryMs);
        retryMs = Math.min(2 * retryMs, RETRY_MS.longest);
      }
    }
  }

  async function loadOlder(): Promise<boolean> {
    const asked = before;
    if (asked === null) return false;
    const page = await pageAt({ before: asked });
    // The conversation may have been loaded afresh meanwhile.
    if (before === asked) {
      before = page.before;
      chat.messages = [...page.messages, ...chat.messages];
    }
    return before !== null;
  }

  void follow();
  return {
    loadOlder: () => (loading ??= loadOlder().finally(() => (loading = undefined))),
    interrupt: async () => void (await call('stop', 'POST')),
  };
}
