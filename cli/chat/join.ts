// Where a chat comes in: the messages to show from before, and the place in the log from which to go on.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Handle, Request, TranscriptMessage } from '../../client/index.ts';
import type { Store, StoreScope } from '../../store/store.ts';
import { EVENT_KEY } from '../../workflows/protocol/events.ts';
import type { CommandContext } from '../context.ts';
import { loggedScope } from '../store.ts';

const MESSAGES_SHOWN = 10;
const LOG_PATIENCE_MS = 10_000;

export interface Joined {
  earlier: TranscriptMessage[];
  hasMore: boolean;
  after: string;
  /** The last turn that has ended, and the last that has started. */
  ended: number;
  started: number;
  requests: Request[];
  /** The request on which the turn under way waits. */
  pending?: Request;
}

export async function join(ctx: CommandContext, store: Store, tree: string, handle: Handle): Promise<Joined> {
  const scope = await scopeOnceLogged(ctx, store, tree);
  const end = await store.events.last();
  const [{ state, lastResult }, page, requests] = await Promise.all([
    handle.snapshot(),
    handle.messages({ limit: MESSAGES_SHOWN + 1 }),
    ctx.coppice.tree(tree).requests(),
  ]);
  const ended = (lastResult?.turn ?? 0) - (lastResult?.pending ? 1 : 0);
  const started = state === 'running' || state === 'suspended' ? ended + 1 : ended;
  const pending = requests.find(({ id }) => id === lastResult?.pending?.id);
  const known = { ended, started, requests, pending, hasMore: page.length > MESSAGES_SHOWN };
  const earlier = page.slice(-MESSAGES_SHOWN);
  if (started === ended) return { ...known, earlier, after: `${end}` };

  // A turn under way is shown from the log, since the reply that is being written is in no message yet.
  const [row] = await store.events.find(scope, [EVENT_KEY.turn(handle.id, started)]);
  const after = `${row ? row.seq - 1 : end}`;
  let since = new Date().toISOString();
  for await (const event of handle.events({ after, follow: false })) {
    since = event.at;
    break;
  }
  return { ...known, earlier: earlier.filter(({ at }) => at !== null && at < since), after };
}

/** With a store that the workers do not write to, the chat would wait for ever in silence. */
async function scopeOnceLogged({ client, signal }: CommandContext, store: Store, tree: string): Promise<StoreScope> {
  for (const giveUpAt = Date.now() + LOG_PATIENCE_MS; Date.now() < giveUpAt; await sleep(25, undefined, { signal })) {
    const scope = await loggedScope(store, client.options.namespace, tree);
    if (scope) return scope;
  }
  throw new Error(`The store has no events of ${tree}. Name the workers' store, in the definitions or COPPICE_STORE.`);
}
