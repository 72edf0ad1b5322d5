// The client of the conversation rows, as a web server would be: one Coppice with the store, and no worker.
import { randomBytes, randomUUID } from 'node:crypto';
import { streamText } from 'ai';
import { Coppice } from 'coppice/client';
import { openStore } from 'coppice/store';
import { now, pacedModel } from './paced-model.js';
import { serve } from './serve.js';

const [address, location, taskQueue] = process.argv.slice(2);
const coppice = await Coppice.connect({ address, taskQueue, store: await openStore(location) });
const open = (history) => coppice.open('talker', { id: randomUUID(), history });
const talk = await open();
let cursor;
const filled = new Map();

/** When each token arrived, and how long it had been on its way. */
async function arrivals(texts, tokens) {
  const all = [];
  for await (const text of texts) {
    const at = now();
    for (const emitted of text.trim().split(' ')) all.push({ at, delay: at - Number(emitted) });
  }
  if (all.length !== tokens) throw new Error(`A reader got ${all.length} of ${tokens} tokens.`);
  return all;
}

async function* textsOfNextTurn(after) {
  for await (const event of talk.events({ after })) {
    if (event.type === 'text-delta') yield event.text;
    if (event.type !== 'result') continue;
    if (event.result.isError) throw new Error(event.result.error);
    cursor = event.cursor;
    return;
  }
}

const timesOf = (askedAt, all) => ({ firstMs: all[0].at - askedAt, delays: all.map(({ delay }) => delay) });

/** A conversation that was imported, since a thousand turns would take minutes. */
async function conversationOf(messages, bytes) {
  const key = `${messages} ${bytes}`;
  const message = (_, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content: randomBytes(bytes / 2).toString('hex'),
  });
  if (!filled.has(key)) filled.set(key, await open(Array.from({ length: messages }, message)));
  return filled.get(key);
}

async function timed(read, expected) {
  const started = now();
  const { length } = await read();
  if (length !== expected) throw new Error(`Read ${length} of ${expected} messages.`);
  return { readMs: now() - started };
}

serve({
  async direct({ tokens }) {
    const askedAt = now();
    return timesOf(askedAt, await arrivals(streamText({ model: pacedModel, prompt: `${tokens}` }).textStream, tokens));
  },
  async reply({ tokens, readers }) {
    const reading = Array.from({ length: readers }, () => arrivals(textsOfNextTurn(cursor), tokens));
    const askedAt = now();
    const reply = await talk.wake(`${tokens}`);
    if (!reply.ok) throw new Error(reply.error);
    return timesOf(askedAt, (await Promise.all(reading)).flat());
  },
  async page({ messages, bytes }) {
    const chat = await conversationOf(messages, bytes);
    return timed(() => chat.messages(), 30);
  },
  async transcript({ messages, bytes }) {
    const chat = await conversationOf(messages, bytes);
    // Or the short one would pay for the long one's garbage.
    globalThis.gc();
    return timed(() => chat.transcript(), messages);
  },
});
