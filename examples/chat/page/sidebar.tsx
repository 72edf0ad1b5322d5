import { useState } from 'react';
import { Icon, IconButton } from './icon.tsx';
import { deleteConversation, type Listed, startConversation } from './use-conversations.ts';

export function Sidebar({ list, openId, onLeave }: { list: Listed[]; openId: string; onLeave?: () => void }) {
  const [problem, setProblem] = useState('');

  function start() {
    startConversation();
    onLeave?.();
  }
  function remove({ id, title }: Listed) {
    if (!confirm(`Delete “${title}”? This cannot be undone.`)) return;
    setProblem('');
    deleteConversation(id).catch(() => setProblem('That conversation could not be deleted. Try again.'));
  }

  return (
    <nav className="sidebar" aria-label="Conversations">
      <div className="brand">
        <span className="mark">
          <Icon name="leaf" />
        </span>
        Fern &amp; Kettle
        {onLeave && <IconButton icon="cross" label="Close the menu" onClick={onLeave} />}
      </div>
      <button onClick={start}>
        <Icon name="plus" /> New conversation
      </button>
      <ul>
        {list.map((each) => (
          <li key={each.id}>
            <a href={`#${each.id}`} aria-current={each.id === openId && 'page'} onClick={onLeave}>
              {each.title}
            </a>
            <IconButton icon="bin" label={`Delete “${each.title}”`} onClick={() => remove(each)} />
          </li>
        ))}
      </ul>
      {problem && <p role="alert">{problem}</p>}
      <small>A made-up shop, built on Coppice.</small>
    </nav>
  );
}
