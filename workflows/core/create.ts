import { DEFAULTS } from '../protocol/limits.ts';
import type { HandleInput } from '../protocol/messages.ts';
import { ROOT } from '../protocol/names.ts';
import { preview } from '../protocol/text.ts';
import type { TreeInput } from '../protocol/types.ts';
import { noUsage } from '../protocol/usage.ts';
import { addJob, least } from './basics.ts';
import { promptItem, stash } from './inbox.ts';
import { advance } from './machine.ts';
import { assumeReported, hearOrder } from './parent.ts';
import { type Handle, RECORD_VERSION } from './record.ts';
import { queueTurn } from './turn.ts';

type Origin = Pick<
  Handle,
  'tree' | 'run' | 'id' | 'agent' | 'context' | 'inboxCap' | 'shutdownMs' | 'budget' | 'depthLimit'
>;

function blank(origin: Origin, now: number): Handle {
  const { maxDepth, maxWallMs, maxTokens } = origin.budget;
  const setsDepth = maxDepth !== undefined && maxDepth < (origin.depthLimit?.max ?? Infinity);
  return {
    version: RECORD_VERSION,
    ...origin,
    task: null,
    oneShot: null,
    now,
    state: 'idle',
    counters: { turn: 0, entry: 0, job: 0, child: 0, request: 0, ask: 0, slot: 0, route: 0, verb: 0 },
    inbox: [],
    turn: null,
    followUp: false,
    results: [],
    head: null,
    size: origin.agent?.baseBytes ?? 0,
    jobs: [],
    budget: { ...origin.budget },
    spawnedAt: now,
    deadlineAt: maxWallMs === undefined ? null : now + maxWallMs,
    depthLimit: setsDepth ? { limit: 'maxDepth', max: maxDepth, owner: origin.id } : origin.depthLimit,
    carve: maxTokens ?? null,
    usage: noUsage(),
    modelCalls: 0,
    ledgers: { tokens: { queue: [], ask: null, returned: 0 }, toolCalls: { queue: [], ask: null, returned: 0 } },
    appeals: {},
    parent: null,
    children: [],
    closedChildren: [],
    spawns: [],
    slotQueue: [],
    announced: '',
    probe: null,
    offers: {},
    verbs: [],
    waiters: [],
    closing: null,
    refusals: [],
    trace: [],
  };
}

export function createRoot(tree: string, run: string, input: TreeInput, now: number): Handle {
  const {
    budget = {},
    context = {},
    inboxCap = DEFAULTS.inboxCap,
    shutdownMs = DEFAULTS.shutdownMs,
    agent,
    prompt,
  } = input;
  const h = blank({ tree, run, id: ROOT, agent: null, context, inboxCap, shutdownMs, budget, depthLimit: null }, now);
  if (agent !== undefined && prompt !== undefined) {
    // A one-shot tree is a root whose only turn is one `task` call.
    h.oneShot = {};
    const turn = queueTurn(h);
    turn.started = true;
    turn.calls = [{ name: 'task', preview: preview(prompt), round: 0, stage: 'running' }];
    addJob(h, 'define', { agent, prompt: stash(h, prompt) });
  }
  advance(h);
  return h;
}

export function createHandle({ handle, task, order, ...origin }: HandleInput, now: number): Handle {
  const h = blank({ ...origin, id: handle }, now);
  h.carve = least([h.carve, order.ceiling.tokensLeft]);
  h.parent = {
    order: { ...order, seq: 0, interrupts: 0, leases: {} },
    seq: 0,
    digest: '',
    confirm: 0,
    delivered: 0,
    verdicts: [],
    interrupts: { done: 0, throughTurn: 0 },
    gone: false,
  };
  if (task) {
    h.task = { key: task.key, inlineBytes: task.inlineBytes };
    h.inbox.push({ ...promptItem(task.prompt), opens: true });
    queueTurn(h);
  }
  assumeReported(h, h.parent);
  hearOrder(h, h.parent, order);
  advance(h);
  return h;
}
