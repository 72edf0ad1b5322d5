import type { ChatAgent } from 'coppice/browser';
import { Icon } from './icon.tsx';

const DOING: Record<string, string> = { findOrder: 'Finding the order…', trackParcel: 'Tracking the parcel…' };

export function SubAgent({ agent, status, text, tool }: ChatAgent) {
  const isAtWork = status === 'running' || status === 'pending';
  return (
    <div className="agent" role="group" aria-label={`${agent}: ${status}`}>
      {isAtWork ? <span className="spinner" /> : <Icon name={status === 'done' ? 'tick' : 'cross'} />}
      <strong>{agent}</strong>
      <span className="says">{(tool && DOING[tool]) || text || (isAtWork ? 'Working…' : 'Stopped')}</span>
    </div>
  );
}
