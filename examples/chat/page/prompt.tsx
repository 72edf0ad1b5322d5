// A message of the customer's, which they can edit.
import type { ChatMessage } from 'coppice/browser';
import { type SyntheticEvent, useState } from 'react';
import { textOf } from './format.ts';
import { IconButton } from './icon.tsx';
import { TextBox } from './text-box.tsx';
import type { SupportChat } from './use-support-chat.ts';

export function Prompt({ message, chat }: { message: ChatMessage; chat: SupportChat }) {
  const [draft, setDraft] = useState<string>();
  const text = textOf(message);
  const files = message.parts.filter((part) => part.type === 'file');

  function close() {
    setDraft(undefined);
    document.getElementById('composer')?.focus();
  }
  async function save(event: SyntheticEvent) {
    event.preventDefault();
    if (!draft?.trim()) return;
    close();
    // A stream that is still open would put its reply back.
    await chat.stop();
    await chat.sendMessage({ text: draft.trim(), files, messageId: message.id });
  }

  return (
    <article className="prompt" aria-label="You">
      {files.map(({ url, filename }, index) => (
        <img key={index} src={url} alt={filename ?? 'Your photo'} />
      ))}
      {draft === undefined ? (
        <div className="row">
          <IconButton icon="pencil" label="Edit" onClick={() => setDraft(text)} />
          {text && <p className="text">{text}</p>}
        </div>
      ) : (
        <form className="card" onSubmit={save}>
          <TextBox
            aria-label="Edit your message"
            autoFocus
            value={draft}
            onFocus={({ target }) => target.setSelectionRange(draft.length, draft.length)}
            onChange={({ target }) => setDraft(target.value)}
            onEscape={close}
          />
          <div className="buttons">
            <button className="primary">Save</button>
            <button type="button" onClick={close}>
              Cancel
            </button>
          </div>
        </form>
      )}
    </article>
  );
}
