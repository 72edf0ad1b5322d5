import { useLayoutEffect } from 'react';
import { Prompt } from './prompt.tsx';
import { Reply } from './reply.tsx';
import { useScroll } from './use-scroll.ts';
import type { SupportChat } from './use-support-chat.ts';

export function Thread({ chat }: { chat: SupportChat }) {
  const { messages, hasOlder, isBusy, loadOlder } = chat;
  const { followEnd, ...scrolling } = useScroll(messages[0]?.id, () => hasOlder && loadOlder());
  const lastPromptId = messages.findLast(({ role }) => role === 'user')?.id;
  useLayoutEffect(followEnd, [lastPromptId]);

  return (
    <div className="thread" role="log" aria-label="Messages" aria-busy={isBusy} tabIndex={0} {...scrolling}>
      <div className="column">
        {hasOlder && (
          <button className="older" onClick={loadOlder}>
            Earlier messages
          </button>
        )}
        {messages.map((message) =>
          message.role === 'user' ? (
            <Prompt key={message.id} message={message} chat={chat} />
          ) : (
            <Reply key={message.id} message={message} chat={chat} />
          ),
        )}
        {isBusy && <span className="working spinner" role="img" aria-label="Working" />}
      </div>
    </div>
  );
}
