import { useRef } from 'react';
import { Conversation } from './conversation.tsx';
import { Sidebar } from './sidebar.tsx';
import { useConversations } from './use-conversations.ts';

export function App() {
  const { list, id } = useConversations();
  const drawer = useRef<HTMLDialogElement>(null);
  const close = () => drawer.current?.close();
  return (
    <div className="app">
      <Sidebar list={list} openId={id} />
      <dialog ref={drawer} aria-label="Menu" onClick={({ target }) => target === drawer.current && close()}>
        <Sidebar list={list} openId={id} onLeave={close} />
      </dialog>
      <Conversation
        key={id}
        id={id}
        title={list.find((each) => each.id === id)?.title}
        onMenu={() => drawer.current?.showModal()}
      />
    </div>
  );
}
