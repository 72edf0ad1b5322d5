// Sets one attempt's most aside in its allowances before it is sent, and settles at what it used.
import type { AllowanceStore, Amounts, Standing } from '../../store/allowances.ts';
import type { Attempt } from '../../workflows/protocol/jobs.ts';
import type { Stop } from '../../workflows/protocol/messages.ts';
import { formatUsd } from '../../workflows/protocol/money.ts';
import { ROOT } from '../../workflows/protocol/names.ts';
import { noUsage, type Usage } from '../../workflows/protocol/usage.ts';
import { accountOf, type Allowance, roomOf } from '../allowances.ts';
import type { RunningActivity } from '../running-activity.ts';
import { amountsOf, type CallSize, type LoweredCap, outputWithin } from './call-size.ts';
import type { Setback } from './ladder.ts';
import { ladderOf } from './plan.ts';

const RENEW_EVERY_MS = 20_000;
/** A hold that is not renewed for this long counts as used, since its call may have run to the end. */
const LAPSE_MS = 60_000;

/** Pauses double from the first figure to the second. A call that waits asks again, so it notices a raised limit. */
const PAUSES_MS = { calls: [100, 10_000], minute: [500, 5_000], period: [60_000, 6 * 3_600_000] } as const;

export type Awaiting = keyof typeof PAUSES_MS;

type Verdict =
  | { kind: 'stop'; stop: Stop }
  | { kind: 'wait'; awaits: Awaiting; freesAt: number | null; cause: string }
  | ({ kind: 'go' } & LoweredCap);

function stopOf(allowance: Allowance, room: Amounts, needed: Amounts, problem: string): Stop {
  const { id, maxUsd = 0, maxTokens = 0, maxRequests = 0, per } = allowance;
  const [max, shown] =
    room.requests < needed.requests
      ? [maxRequests, `${maxRequests} requests`]
      : room.tokens < needed.tokens
        ? [maxTokens, `${maxTokens} tokens`]
        : [maxUsd, formatUsd(maxUsd)];
  const description = `the allowance ${JSON.stringify(id)} (${shown}${per ? ` a ${per}` : ''}) ${problem}`;
  // As the root's, it stops every turn that waits for this one.
  return { limit: 'allowance', max, owner: ROOT, description };
}

/** A call is not refused for good, at a token a byte, by a provider's rate that would take it. */
function sizeFor(allowance: Allowance, { size, inputEstimate }: HoldRequest): CallSize {
  const { per, whenSpent, maxUsd, maxTokens = Infinity } = allowance;
  const isRate = per === 'minute' && whenSpent === 'wait' && maxUsd === undefined;
  if (!isRate || size.input + size.output <= maxTokens) return size;
  return { ...size, input: Math.min(size.input, Math.max(maxTokens - size.output, inputEstimate())) };
}

function judge(allowance: Allowance, { used, held, freesAt }: Standing, size: CallSize): Verdict {
  if (outputWithin(roomOf(allowance, used, held), size) === size.output) return { kind: 'go', output: size.output };
  const [whole, left] = [roomOf(allowance), roomOf(allowance, used)];
  const [atMost, alone] = [outputWithin(whole, size), outputWithin(left, size)];
  const waits = allowance.whenSpent === 'wait';
  const isRate = waits && allowance.per === 'minute';
  // A minute is not long to wait for a reply that nothing cuts off.
  const least = isRate && atMost === size.output ? size.output : size.leastOutput;
  const spent = stopOf(allowance, left, amountsOf(size, alone < least ? least : size.output), 'is spent');
  if (atMost < least)
    return { kind: 'stop', stop: stopOf(allowance, whole, amountsOf(size, least), 'is too small for this call') };
  if (alone < least && !waits) return { kind: 'stop', stop: spent };
  if (alone < least)
    return { kind: 'wait', awaits: isRate ? 'minute' : 'period', freesAt, cause: spent.description ?? '' };
  // Only what has been used stops a call. Those in flight may use less than they hold.
  const cause = `calls in flight hold the rest of the allowance ${JSON.stringify(allowance.id)}`;
  if (held.requests > 0) return { kind: 'wait', awaits: 'calls', freesAt: null, cause };
  return { kind: 'go', output: alone, stop: waits ? undefined : spent };
}

/** A stop comes before a wait, a long wait before a short one, and a low cap before a high one. */
function gravest(verdicts: Verdict[]): Verdict | undefined {
  const rank = (verdict: Verdict): number =>
    verdict.kind === 'go' ? verdict.output : verdict.kind === 'stop' ? -Infinity : -PAUSES_MS[verdict.awaits][0];
  return verdicts.sort((a, b) => rank(a) - rank(b))[0];
}

/** The same attempt later. It has not begun, so it counts against no retries. */
function postponed(attempt: Attempt, verdict: Extract<Verdict, { kind: 'wait' }>, now: number): Setback {
  const { awaits, freesAt, cause } = verdict;
  const { waits } = ladderOf(attempt);
  const count = waits?.for === awaits ? waits.count : 0;
  const [first, longest] = PAUSES_MS[awaits];
  const pause = Math.min(first * 2 ** count, longest);
  const untilFree = Math.max(0, (freesAt ?? Infinity) - now);
  // At random, so that those who wait do not all come back at once.
  const afterMs = {
    calls: pause * (0.5 + Math.random() / 2),
    minute: Math.min(untilFree, LAPSE_MS) + pause * Math.random(),
    period: Math.min(pause, untilFree + 1000 * Math.random()),
  }[awaits];
  const ladder = { ...attempt.ladder, waits: { for: awaits, count: count + 1 } };
  return {
    kind: 'retry',
    attempt: { ...attempt, ladder },
    afterMs: Math.ceil(afterMs),
    error: cause,
    usage: noUsage(),
  };
}

export interface Held {
  cap?: LoweredCap;
  /** Counts `usage` in place of what was held. */
  settle(usage: Usage): Promise<void>;
  /** Stops renewing the hold, so that it lapses if it was not settled. */
  letGo(): void;
}

export interface HoldRequest {
  store: AllowanceStore;
  /** The attempt's, so that a retried activity finds its hold. */
  id: string;
  allowances: Allowance[];
  attempt: Attempt;
  size: CallSize;
  inputEstimate: () => number;
  activity: RunningActivity;
}

export async function hold(request: HoldRequest): Promise<Held | Setback> {
  const { store, id, allowances, attempt, size, activity } = request;
  const at = activity.now();
  let verdict: Verdict | undefined;
  const accounts = allowances.map(accountOf);
  const amounts = await store.hold({ id, accounts, at, lapsesAt: at + LAPSE_MS }, (standings) => {
    verdict = gravest(
      allowances.map((allowance, index) => judge(allowance, standings[index] as Standing, sizeFor(allowance, request))),
    );
    return verdict?.kind === 'go' ? amountsOf(size, verdict.output) : null;
  });
  if (!amounts && verdict?.kind === 'wait') return postponed(attempt, verdict, at);
  if (!amounts) {
    const { stop } = verdict as Extract<Verdict, { kind: 'stop' }>;
    return { kind: 'failed', error: stop.description ?? '', stop, usage: noUsage() };
  }

  // A hold that was there already is from a run of this activity that ended before it sent anything.
  const output = Math.max(size.thinking + 1, outputWithin(amounts, size));
  const renew = (): void => void store.renew(id, activity.now() + LAPSE_MS).catch(() => {});
  const renewal = setInterval(renew, RENEW_EVERY_MS);
  return {
    cap: output < size.output ? { output, stop: verdict?.kind === 'go' ? verdict.stop : undefined } : undefined,
    settle: ({ nanoUsd, tokens }) => store.settle(id, { nanoUsd, tokens, requests: 1 }, activity.now()),
    letGo: () => clearInterval(renewal),
  };
}
