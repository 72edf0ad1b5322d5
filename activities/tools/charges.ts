// What a tool says that it spent. Each charge is stored at once, so that it counts once whatever becomes of the worker.
import { log } from '@temporalio/activity';
import type { Scope } from '../../workflows/protocol/jobs.ts';
import { toNanoUsd } from '../../workflows/protocol/money.ts';
import { messageOf } from '../../workflows/protocol/text.ts';
import { addUsage, modelUsage, noUsage, type Usage } from '../../workflows/protocol/usage.ts';
import { withTimeout } from '../abort.ts';
import { accountOf } from '../allowances.ts';
import { hookContextOf, type Host } from '../host.ts';
import { allowancesOf, mayPass } from '../resolve.ts';
import type { RunningActivity } from '../running-activity.ts';
import type { Charge } from '../tool.ts';
import type { TreeStore } from '../../transcripts/tree-store.ts';
import { checkCharge } from '../validate.ts';

const LOOKUP_TIMEOUT_MS = 60_000;
const LOOKUP_ATTEMPTS = 5;

/** One execution's charges. One that runs again makes the same charges again, so they are told apart by their order. */
export class Charges {
  readonly #stored: Promise<Usage>[] = [];
  #isClosed = false;
  /** An earlier attempt ran the tool. */
  mayHaveEarlier = false;

  constructor(
    private readonly store: TreeStore,
    private readonly id: string,
    private readonly tool: string,
  ) {}

  #idOf(index: number): string {
    return `${this.id}:charge.${index + 1}`;
  }

  /** The promise never rejects, since a tool need not wait for it. */
  readonly add = (charge: Charge): Promise<void> => {
    checkCharge(charge);
    if (this.#isClosed) {
      log.warn(
        `the tool ${this.tool} charged ${JSON.stringify(charge)} after its call had ended, which does not count`,
      );
      return Promise.resolve();
    }
    const usage = modelUsage(`tool:${this.tool}`, { input: charge.tokens ?? 0 }, toNanoUsd(charge.usd ?? 0));
    // The call's own entry has the total too, and fails with the activity if the store stays away.
    const stored = this.store.put(this.#idOf(this.#stored.length), usage).catch(() => usage);
    this.#stored.push(stored);
    return stored.then(() => {});
  };

  /** Undefined if there were none. No more are taken after this. */
  async total(): Promise<Usage | undefined> {
    this.#isClosed = true;
    const all = await Promise.all(this.#stored);
    while (this.mayHaveEarlier) {
      const earlier = await this.store.find<Usage>(this.#idOf(all.length));
      if (!earlier) break;
      all.push(earlier);
    }
    return all.length > 0 ? all.reduce((sum, usage) => addUsage(sum, usage), noUsage()) : undefined;
  }
}

/**
 * Adds an execution's charges to the allowances that limit spend. One for a minute is a provider's rate, and is left alone.
 * Returns the cause if the worker's function keeps failing to say which they are.
 */
export async function countInAllowances(
  host: Host,
  scope: Scope,
  id: string,
  { nanoUsd, tokens, byModel }: Usage,
  activity: RunningActivity,
): Promise<string | undefined> {
  const [model = ''] = Object.keys(byModel);
  // Not under the activity's signal: what an interrupted tool spent counts too.
  const allowances = await withTimeout(new AbortController().signal, LOOKUP_TIMEOUT_MS, (signal) =>
    allowancesOf(host, hookContextOf(scope, signal), model),
  ).catch((error: unknown) => {
    // Temporal runs the activity again, which finds the tool's result stored.
    if (mayPass(error) && activity.attempt < LOOKUP_ATTEMPTS) throw error;
    return `the charges of ${model} are counted in no allowance, since ${messageOf(error)}`;
  });
  if (typeof allowances === 'string') return allowances;
  const accounts = allowances.filter(({ per }) => per !== 'minute').map(accountOf);
  const at = activity.now();
  const spent = { id: `${scope.run} ${scope.tree} ${id}`, accounts, at, lapsesAt: at };
  if (accounts.length > 0) await host.allowanceStore.hold(spent, () => ({ nanoUsd, tokens, requests: 0 }));
  return undefined;
}
