import { IconButton } from './icon.tsx';
import type { SupportChat } from './use-support-chat.ts';

export function Notice({ chat }: { chat: SupportChat }) {
  if (chat.isOffline)
    return (
      <p className="notice" role="status">
        <span className="spinner" /> <span>Reconnecting…</span>
      </p>
    );
  if (!chat.error) return null;
  return (
    <p className="notice" role="alert">
      <span>{chat.error instanceof TypeError ? 'The shop could not be reached.' : chat.error.message}</span>
      {chat.messages.at(-1)?.role === 'user' && <button onClick={() => void chat.regenerate()}>Try again</button>}
      <IconButton icon="cross" label="Dismiss" onClick={chat.clearError} />
    </p>
  );
}
