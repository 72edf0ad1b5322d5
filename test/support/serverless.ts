// One agent's conversation on the real core and the real activities, with no Temporal server. Timers take no time.
import { randomUUID } from 'node:crypto';
import { afterEach } from '@jest/globals';
import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { agent, type AgentOptions } from 'coppice';
import { openActivities } from '../../activities/activities.ts';
import { createRoot } from '../../workflows/core/create.ts';
import { nextTimer } from '../../workflows/core/machine.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { activityNameOf } from '../../workflows/protocol/jobs.ts';
import { LoneHandle, NOW } from './lone-handle.ts';
import { type Dialect, type MockOptions, type MockScript, startProviderMock } from './provider-mock.ts';

/** Temporal would go on for ever. */
const TOOL_ATTEMPTS = 30;

const open: (() => Promise<unknown>)[] = [];
afterEach(() => Promise.all(open.splice(0).map((close) => close())));

/** A mock that closes after the test. */
export async function provider(dialect: Dialect, script: MockScript, options?: MockOptions) {
  const mock = await startProviderMock(dialect, script, options);
  open.push(mock.close);
  return Object.assign(mock, { refusals: () => mock.requests.flatMap(({ rejected }) => rejected ?? []) });
}

type Options = Omit<AgentOptions<any>, 'does'>;

export async function conversation(options: Options, { store = ':memory:', context = {}, ...host }: any = {}) {
  const logged: string[] = [];
  const logger = new DefaultLogger('WARN', ({ message }) => void logged.push(message));
  let worker;
  /** With a store on disk, this is a deploy. */
  async function restart(changes: Options = {}) {
    await worker?.close();
    worker = await openActivities(
      { agents: [agent('peer', { does: 'talks', ...options, ...changes })], ...host },
      store,
    );
  }
  await restart();
  open.push(() => worker.close());

  const info = { namespace: 'default', workflowNamespace: 'default' };
  let now = () => NOW;
  const attempted = (attempt: number, name, args): Promise<any> =>
    new MockActivityEnvironment({ ...info, attempt, currentAttemptScheduledTimestampMs: now() }, { logger })
      .run(worker.activities[activityNameOf(name)], ...args)
      .catch((error) =>
        name === 'tool' && attempt < TOOL_ATTEMPTS ? attempted(attempt + 1, name, args) : Promise.reject(error),
      );
  const run = (name, ...args) => attempted(1, name, args);
  const root = new LoneHandle(createRoot('tree', randomUUID(), { context }, NOW));
  root.writesLog = false;
  const handle = root.spawn((await run('define', root.h, { agent: 'peer' })).spec);
  now = () => handle.now;
  const snapshot = () => VIEWS.snapshot(handle.h, undefined);
  /** The length of each timer that the handle has waited for. */
  const waits: number[] = [];
  const losses = new Map<string, Promise<unknown>>();

  async function settle(): Promise<any> {
    for (;;) {
      const jobs = handle.settle().filter((effect) => effect.type === 'startJob');
      // Through JSON, as through Temporal.
      const asSent = (value) => JSON.parse(JSON.stringify(value ?? null));
      for (const { job, scope } of jobs) {
        const start = () => run(job.name, scope, asSent(job.input));
        if (losses.has(job.name)) await Promise.race([start(), losses.get(job.name)]);
        losses.delete(job.name);
        handle.finish(job, asSent(await start()));
      }
      if (jobs.length > 0) continue;
      const at = nextTimer(handle.h);
      if (at === null) return snapshot().lastResult;
      waits.push(at - handle.now);
      handle.now = at;
      handle.hear({ type: 'timer' });
    }
  }

  async function transcript() {
    const position = VIEWS['coppice.transcript'](handle.h, undefined);
    let json = '';
    for (let offset = 0; offset !== null;) {
      const page = await run('errand', { kind: 'messages', tree: 'tree', ...position, after: null, offset });
      json += page.text;
      offset = page.next;
    }
    return JSON.parse(json);
  }

  return {
    handle,
    waits,
    logged,
    restart,
    /** The next job of this name is left where it is at `when`, as by a worker that died, and is run again. */
    lose: (name: string, when: Promise<unknown>) => void losses.set(name, when),
    settle,
    snapshot,
    transcript,
    wake: (prompt?: string, more = {}) => (handle.verb('wake', { prompt, ...more }), settle()),
    approve: () => (handle.verb('answer', { id: snapshot().pendingReq!.id, ok: true }), settle()),
  };
}
