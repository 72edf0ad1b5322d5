// The rows about conversations. Each runs on both stores, with the worker in one process and the readers in another.
import { join } from 'node:path';
import { startPostgres } from '../support/servers.ts';
import { GAP_MS, TOKENS } from './paced-model.js';

const STORES = ['SQLite', 'PostgreSQL'];

function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];
}

const ms = (value: number): string => `${value.toFixed(1)} ms`;

export function chatRows({ dir, rounds, start, send, ratio }) {
  const readers = new Map();
  let postgres;

  async function readerOn(store: string) {
    if (readers.has(store)) return readers.get(store);
    const location = store === 'SQLite' ? join(dir, 'chat.db') : (postgres = await startPostgres()).url;
    await start(`chat-worker ${store}`, 'chat-worker.js', [location, store]);
    const reader = await start(`chat-reader ${store}`, 'chat-reader.js', [location, store]);
    readers.set(store, reader);
    // A worker in service is warm.
    for (let round = 0; round < 15; round++) await send(reader, { work: 'reply', tokens: 2, readers: 1 });
    return reader;
  }

  /** All the outcomes of each piece of work. They take turns, and who goes first alternates. */
  async function inTurns(store: string, works: object[], count: number): Promise<any[][]> {
    const reader = await readerOn(store);
    const outcomes = works.map(() => []);
    for (let round = 0; round < count; round++) {
      const order = round % 2 ? [...works.entries()].reverse() : works.entries();
      for (const [index, work] of order) outcomes[index].push(await send(reader, work));
    }
    return outcomes;
  }

  async function medians(store: string, works: object[], count: number, figure: string): Promise<number[]> {
    const outcomes = await inTurns(store, works, count);
    return outcomes.map((all) =>
      percentile(
        all.map((outcome) => outcome[figure]),
        0.5,
      ),
    );
  }

  const onBoth = (row: (store: string) => Promise<void>) => async () => {
    for (const store of STORES) await row(store);
  };

  const rows = {
    tokens: onBoth(async (store) => {
      const names = ['direct', '1 reader', '100 readers'];
      const works = [{ work: 'direct' }, { work: 'reply', readers: 1 }, { work: 'reply', readers: 100 }];
      // A round has 120 samples for each reader, so few rounds do.
      const outcomes = await inTurns(
        store,
        works.map((work) => ({ ...work, tokens: TOKENS })),
        Math.ceil(rounds / 2),
      );
      for (const [index, name] of names.entries()) {
        const delays = outcomes[index].flatMap(({ delays }) => delays);
        const [median, p95] = [percentile(delays, 0.5), percentile(delays, 0.95)];
        console.log(`  ${store}, ${name}: median ${ms(median)}, p95 ${ms(p95)}`);
        if (index > 0) ratio(`${store}, token to ${name}, p95 in token gaps`, p95 / GAP_MS, { atMost: 2 });
      }
    }),
    firstToken: onBoth(async (store) => {
      // Only the first token counts, so the reply is short.
      const works = ['direct', 'reply'].map((work) => ({ work, tokens: 4, readers: 1 }));
      const [direct, ours] = await medians(store, works, 3 * rounds, 'firstMs');
      console.log(`  ${store}: ${ms(ours)}, direct ${ms(direct)}`);
      ratio(`${store}, from wake to the first token, over direct`, ours / direct, { atMost: 3 });
    }),
    messages: onBoth(async (store) => {
      const works = [500, 5_000].map((messages) => ({ work: 'page', messages, bytes: 500 }));
      const [short, long] = await medians(store, works, 15 * rounds, 'readMs');
      console.log(`  ${store}: ${ms(short)} of 500 messages, ${ms(long)} of 5,000`);
      ratio(`${store}, a page of a conversation ten times as long`, long / short, { atMost: 2 });
    }),
    transcript: onBoth(async (store) => {
      const works = [200, 2_000].map((messages) => ({ work: 'transcript', messages, bytes: 25_000 }));
      const [short, long] = await medians(store, works, rounds, 'readMs');
      console.log(`  ${store}: ${ms(short)} for 5 MB, ${ms(long)} for 50 MB`);
      ratio(`${store}, a transcript of 50 MB over one of 5 MB`, long / short, { atMost: 12 });
    }),
  };
  return { rows, stop: async () => postgres?.stop() };
}
