// The list of conversations, which this browser keeps, and the open one, whose id is the address's fragment.
import { generateId } from 'ai';
import { useMemo, useSyncExternalStore } from 'react';

export interface Listed {
  id: string;
  title: string;
}

const KEY = 'conversations';

const stored = (): string => localStorage.getItem(KEY) ?? '[]';
const read = (): Listed[] => JSON.parse(stored()) as Listed[];

function write(list: Listed[]): void {
  localStorage.setItem(KEY, JSON.stringify(list));
  // The browser tells only the other tabs.
  dispatchEvent(new Event('storage'));
}

function subscribe(onChange: () => void): () => void {
  const listening = new AbortController();
  for (const type of ['storage', 'hashchange']) addEventListener(type, onChange, { signal: listening.signal });
  return () => listening.abort();
}

function openId(): string {
  if (!/^#[\w-]{1,64}$/.test(location.hash)) history.replaceState(null, '', `#${generateId()}`);
  return location.hash.slice(1);
}

export function startConversation(): void {
  location.hash = generateId();
}

export function listConversation(id: string, title: string): void {
  const list = read();
  if (!list.some((each) => each.id === id)) write([{ id, title: title.slice(0, 80) }, ...list]);
}

export async function deleteConversation(id: string): Promise<void> {
  const response = await fetch(`/api/conversations/${id}`, { method: 'DELETE' });
  if (!response.ok) throw new Error(await response.text());
  write(read().filter((each) => each.id !== id));
  if (id === openId()) location.replace(`#${generateId()}`);
}

export function useConversations(): { list: Listed[]; id: string } {
  const json = useSyncExternalStore(subscribe, stored);
  return { list: useMemo(() => JSON.parse(json) as Listed[], [json]), id: useSyncExternalStore(subscribe, openId) };
}
