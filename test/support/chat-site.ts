// `chatHandler` on Node's own server, and pages that use it through the AI SDK's own chat and transport.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { afterEach, expect } from '@jest/globals';
import { AbstractChat, DefaultChatTransport, isToolUIPart } from 'ai';
import { agent } from 'coppice';
import { followChat } from 'coppice/browser';
import { chatHandler } from 'coppice/http';
import { scriptedModel } from 'coppice/testing';
import { until } from './harness.ts';
import { withStore } from './with-store.ts';

const cleanups: (() => void)[] = [];

afterEach(() => cleanups.splice(0).forEach((cleanUp) => cleanUp()));

/** What `@ai-sdk/react` makes of the class, without React. */
class Chat extends AbstractChat<any> {
  constructor(options) {
    const state: any = {
      status: 'ready',
      messages: [],
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: (value) => structuredClone(value),
    };
    super({ ...options, state });
  }
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  cleanups.push(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export const said = (text, id = 'm1') => ({ id, role: 'user', parts: [{ type: 'text', text }] });
export const partsOf = ({ messages }) => messages.flatMap(({ parts }) => parts);
export const toolsOf = (page): any[] => partsOf(page).filter(isToolUIPart);
export const asking = (page) => toolsOf(page).filter(({ state }) => state === 'approval-requested');
export const dataOf = (page, name) => partsOf(page).flatMap((part) => (part.type === `data-${name}` ? part.data : []));
export const idsOf = ({ messages }) => messages.map(({ id }) => id);

/** One text for each message. */
export function textsOf({ messages }) {
  return messages.map(({ parts }) => parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('|'));
}

/** Waits until the page is at rest with just these texts. */
export async function settled(chat, texts) {
  await until(() => chat.status === 'ready' && `${textsOf(chat)}` === `${texts}`, 20_000).catch(() => {});
  expect({ status: chat.status, texts: textsOf(chat) }).toEqual({ status: 'ready', texts });
}

/** An agent whose script gives a reply's pieces: it writes a string, waits for a promise and breaks off at an error. */
export function writer(name, script, options = {}) {
  let pieces;
  const base = scriptedModel((call) => ((pieces = script(call)), 'unused'));
  async function doStream(call) {
    const { content, ...finish } = await base.doGenerate(call);
    const aborted = once(call.abortSignal, 'abort').then(() => call.abortSignal.reason);
    async function* parts(all) {
      yield { type: 'text-start', id: 'text' };
      for (const piece of all) {
        if (typeof piece === 'string') yield { type: 'text-delta', id: 'text', delta: piece };
        else if (piece instanceof Error) throw piece;
        else await Promise.race([piece, aborted]);
        call.abortSignal.throwIfAborted();
      }
      yield { type: 'text-end', id: 'text' };
      yield { type: 'finish', ...finish };
    }
    return { stream: (ReadableStream as any).from(parts(pieces)) };
  }
  return agent(name, { does: `plays ${name}`, model: { ...base, doStream } as any, ...options }) as any;
}

/** Serves `served` to a user who may answer everything, unless `options` has another `authorize`. */
export async function chatSite(served, { access = {}, ...options }: any = {}) {
  const setUp = await withStore({ agents: [served] });
  const { coppice, id } = setUp;
  const authorize = () => ({ by: 'ann', mayAnswer: () => true, ...access });
  const handler = chatHandler({ coppice, agent: served.name, authorize, onError: () => {}, ...options });
  const api = `${await listen(getRequestListener(handler, { overrideGlobalObjects: false }))}/api/chat`;
  const over = new AbortController();
  cleanups.unshift(() => over.abort());

  /** `posts` has the body of each of its POSTs, and `answered` of those whose response has begun. */
  function newChat({ headers, ...init }: any = {}) {
    const [posts, answered]: string[][] = [[], []];
    function recording(url, request) {
      if (!request.body) return fetch(url, request);
      posts.push(request.body);
      return fetch(url, request).finally(() => answered.push(request.body));
    }
    const transport = new DefaultChatTransport({ api, headers, fetch: recording });
    return Object.assign(new Chat({ id, transport, ...init }), { posts, answered });
  }
  const post = (body, headers = {}) =>
    fetch(api, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ id, ...body }),
    });
  async function page(query = {}): Promise<any> {
    const response = await fetch(`${api}/${id}/messages?${new URLSearchParams(query)}`);
    expect(response.status).toBe(200);
    return response.json();
  }
  const follow = (chat) => followChat(chat, { api, signal: over.signal });
  const stop = () => fetch(`${api}/${id}/stop`, { method: 'POST' });
  const tree = coppice.tree(id);
  return {
    ...setUp,
    api,
    handler,
    newChat,
    post,
    page,
    follow,
    stop,
    tree,
    handle: tree.handle(`root/${served.name}.1`),
  };
}
