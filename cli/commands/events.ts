// Prints the event log. It reads the workers' store, and needs neither a server nor a worker.
import { once } from 'node:events';
import { Client, Connection } from '@temporalio/client';
import { hasCode } from '../../client/errors.ts';
import { Coppice, type Handle, type TreeEvent } from '../../client/index.ts';
import { resolveNamespace } from '../../client/transport/resolve.ts';
import { ROOT } from '../../workflows/protocol/names.ts';
import type { CommonOptions } from '../context.ts';
import { DeltaJoiner, eventLine, isDelta } from '../event-lines.ts';
import { EXIT, type Leaving, untilSignalled, UsageError } from '../exit.ts';
import { commandLine } from '../hints.ts';
import { targetOf } from '../input.ts';
import { note } from '../screen.ts';
import { withStore } from '../store.ts';
import { json, oneLine, painterFor } from '../text.ts';

const { stdout } = process;
const JOIN_MS = 1_000;

type Options = CommonOptions & { after?: string; follow?: boolean };

async function hasEvents(source: Coppice | Handle): Promise<boolean> {
  const all = source.events({ follow: false });
  const { done } = await all.next();
  await all.return();
  return !done;
}

async function printAll(all: AsyncIterable<TreeEvent>, options: Options): Promise<void> {
  const paint = painterFor(stdout);
  const joiner = new DeltaJoiner();
  const write = (ready: TreeEvent[]): void => {
    for (const event of ready) stdout.write(`${options.json ? json(event) : eventLine(paint, event)}\n`);
  };
  let timer: NodeJS.Timeout | undefined;
  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    write(joiner.flush());
  };
  try {
    for await (const event of all) {
      write(options.json ? [event] : joiner.add(event));
      if (!isDelta(event)) flush();
      else if (options.follow) timer ??= setTimeout(flush, JOIN_MS);
      if (stdout.writableNeedDrain) await once(stdout, 'drain');
    }
  } finally {
    flush();
  }
}

export async function events(id: string | undefined, options: Options): Promise<number> {
  const target = id === undefined ? undefined : targetOf(id);
  const { after, follow = false } = options;
  return withStore(options, async (store, definitions) => {
    const namespace = resolveNamespace(definitions?.namespace);
    // It is never used, so it never connects.
    const coppice = new Coppice({ client: new Client({ connection: Connection.lazy(), namespace }), store });
    const source = target ? coppice.tree(target.tree).handle(target.handle) : coppice;
    if (!(await hasEvents(source))) {
      const subject = target ? `a ${target.handle === ROOT ? 'tree' : 'handle'} ${id} in ` : '';
      const absence = oneLine(`The store has no events of ${subject}the namespace ${namespace}.`);
      if (target && !follow) throw new Error(`${absence} To see all that it has: ${commandLine(options, 'events')}`);
      note(follow ? `${absence} Waiting for the first.` : absence);
    }
    const leaving = new AbortController();
    untilSignalled().catch((reason: Leaving) => {
      // A reader that has stalled would keep the command from ever ending.
      if (stdout.writableLength > 0) process.exit(reason.exitCode);
      leaving.abort(reason);
    });
    await printAll(source.events({ after, follow, signal: leaving.signal }), options).catch((error: unknown) => {
      throw hasCode(error, 'refused') ? new UsageError(error.message.replace('events: after:', '--after:')) : error;
    });
    return EXIT.done;
  });
}
