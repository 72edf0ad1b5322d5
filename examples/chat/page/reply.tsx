// A reply. What the model wrote goes into text nodes, so it is never read as HTML.
import { getToolName, isToolUIPart } from 'ai';
import type { ChatMessage, ChatMetadata } from 'coppice/browser';
import { spendText } from './format.ts';
import { Icon, IconButton } from './icon.tsx';
import { RefundCard } from './refund-card.tsx';
import { SubAgent } from './sub-agent.tsx';
import type { SupportChat } from './use-support-chat.ts';

const ENDINGS: Partial<Record<NonNullable<ChatMetadata['status']>, string>> = {
  interrupted: 'Stopped',
  incomplete: 'Cut short by a limit',
  error: 'Failed',
};

function Part({ part, chat }: { part: ChatMessage['parts'][number]; chat: SupportChat }) {
  if (part.type === 'text') return <p className="text">{part.text}</p>;
  if (part.type === 'data-agent') return <SubAgent {...part.data} />;
  if (isToolUIPart(part) && getToolName(part) === 'refund') return <RefundCard part={part} chat={chat} />;
  return null;
}

export function Reply({ message, chat }: { message: ChatMessage; chat: SupportChat }) {
  const { status, totalTokens, usd } = message.metadata ?? {};
  const notes = [status && ENDINGS[status], totalTokens && spendText(totalTokens, usd)].filter(Boolean);
  const isLast = message.id === chat.messages.at(-1)?.id;
  return (
    <article className="reply" aria-label="Support" data-status={status}>
      <span className="mark">
        <Icon name="leaf" />
      </span>
      <div className="parts">
        {message.parts.map((part, index) => (
          <Part key={index} part={part} chat={chat} />
        ))}
        {status && status !== 'pending' && (
          <div className="meta">
            <small>{notes.join(' · ')}</small>
            {isLast && !chat.isBusy && (
              <IconButton icon="again" label="Regenerate" onClick={() => void chat.regenerate()} />
            )}
          </div>
        )}
      </div>
    </article>
  );
}
