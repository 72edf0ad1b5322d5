import type { FileUIPart } from 'ai';
import { useEffect } from 'react';
import type { About, Spend } from '../server/api.ts';
import { Composer } from './composer.tsx';
import { spendText, textOf } from './format.ts';
import { IconButton } from './icon.tsx';
import { Notice } from './notice.tsx';
import { Thread } from './thread.tsx';
import { listConversation } from './use-conversations.ts';
import { useJson } from './use-json.ts';
import { useSupportChat } from './use-support-chat.ts';
import { Welcome } from './welcome.tsx';

export function Conversation({ id, title, onMenu }: { id: string; title?: string; onMenu: () => void }) {
  const chat = useSupportChat(id);
  const about = useJson<About>('/api/about');
  const spend = useJson<Spend>(`/api/conversations/${id}/spend`, chat.cursor);

  const [first] = chat.messages;
  const opening = first && (textOf(first) || 'A photo');
  useEffect(() => {
    if (opening) listConversation(id, opening);
  }, [id, opening]);

  const send = (text: string, files: FileUIPart[] = []) => void chat.sendMessage(text ? { text, files } : { files });

  return (
    <main>
      <header>
        <IconButton className="menu" icon="menu" label="Conversations" onClick={onMenu} />
        <div className="heading">
          <h1>{title ?? 'New conversation'}</h1>
          {!!spend?.tokens && (
            <span className="spend" title="Spent in this conversation, with its sub-agents and replaced replies">
              {spendText(spend.tokens, spend.usd)}
            </span>
          )}
        </div>
      </header>
      {chat.isLoaded && !first ? <Welcome onAsk={send} /> : <Thread chat={chat} />}
      <footer>
        <Notice chat={chat} />
        <Composer isBusy={chat.isBusy} onSend={send} onStop={chat.interrupt} />
        <small>
          {about?.isStandIn && 'Replies come from a scripted stand-in, at a made-up price.'}
          {about?.isStandIn === false && `Replies come from ${about.model}, which can be wrong.`}
        </small>
      </footer>
    </main>
  );
}
