// The AI SDK's `useChat`, kept in step with the conversation by `followChat`.
import { Chat, useChat } from '@ai-sdk/react';
import { DefaultChatTransport, isToolUIPart } from 'ai';
import { type ChatFollower, type ChatMessage, type ChatPage, followChat } from 'coppice/browser';
import { useEffect, useRef, useState } from 'react';

/** The server has the history, so it is sent only the message that a request is about. */
const transport = new DefaultChatTransport<ChatMessage>({
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId, body }) => ({
    body: { ...body, id, trigger, messageId, message: messages.find(({ id }) => id === messageId) ?? messages.at(-1) },
  }),
});

/** Each answer is sent at once. The AI SDK's own test would miss one that is not in the last message. */
const hasAnswer = ({ messages }: { messages: ChatMessage[] }): boolean =>
  messages.some(({ parts }) => parts.some((part) => isToolUIPart(part) && part.state === 'approval-responded'));

/** Give the component that calls this `key={id}`. */
export function useSupportChat(id: string) {
  const [chat] = useState(() => new Chat({ id, transport, sendAutomaticallyWhen: hasAnswer }));
  const helpers = useChat({ chat });
  const follower = useRef<ChatFollower>(null);
  const [page, setPage] = useState<ChatPage>();
  const [hasAll, setHasAll] = useState(false);
  const [isOffline, setIsOffline] = useState(false);

  useEffect(() => {
    const leaving = new AbortController();
    follower.current = followChat(chat, {
      signal: leaving.signal,
      onPage(page) {
        setPage(page);
        setIsOffline(false);
        // Otherwise older messages are in place already, and `loadOlder` has said whether there are more.
        if (chat.messages[0]?.id === page.messages[0]?.id) setHasAll(page.before === null);
      },
      onError: () => setIsOffline(true),
    });
    return () => {
      leaving.abort();
      // This only drops the connection. The reply goes on.
      if (chat.status === 'streaming') void chat.stop();
    };
  }, [chat]);

  const offline = () => setIsOffline(true);
  return {
    ...helpers,
    isOffline,
    isLoaded: page !== undefined,
    isBusy: helpers.status === 'submitted' || helpers.status === 'streaming',
    hasOlder: page !== undefined && !hasAll,
    /** Changes when a turn starts, waits or ends. */
    cursor: page?.cursor,
    loadOlder: () => void follower.current?.loadOlder().then((hasMore) => setHasAll(!hasMore), offline),
    interrupt: () => void follower.current?.interrupt().catch(offline),
  };
}

export type SupportChat = ReturnType<typeof useSupportChat>;
