// What a model call has to have set aside before it starts. It takes tokens first and money second, and never the other
// way round, so no two calls can each hold what the other waits for.
import type { Grant, ModelJob } from '../../protocol/jobs.ts';
import type { Need } from '../../protocol/messages.ts';
import { costAt, type Rates } from '../../protocol/money.ts';
import { RESOURCES } from '../../protocol/usage.ts';
import type { HandleRecord, Turn } from '../record/record.ts';
import { inputBoundOf } from './transcript.ts';
import { isLimited, isOnLastAnswer, isReservedFor } from '../budget/pools.ts';

/** For a model that is chosen for each call. If it is dearer, its first call says so before it is sent. */
const USUAL_RATES: Rates = { input: 6_250, output: 25_000 };

/** The claim that the call is to make next. Until the activity has quoted a least amount, any is worth showing it. */
export function needOf(h: HandleRecord, turn: Turn, resource: 'tokens' | 'nanoUsd'): Need | null {
  const hasTokens = h.ledgers.tokens.reserved > 0;
  if (turn.phase.name !== 'modelDue' || hasTokens !== (resource === 'nanoUsd')) return null;
  const { outputCap = 0, rates = USUAL_RATES } = h.agent ?? {};
  const input = inputBoundOf(h, turn);
  // A call that has become the last answer can be made shorter than the one that was quoted for.
  const isLast = isOnLastAnswer(h, turn);
  const quotes = isLast === !!turn.phase.isQuoteForLast ? turn.phase.quotes : undefined;
  const { amount = 1, least = 1 } = quotes?.[resource] ?? {};
  const estimate = resource === 'tokens' ? input + outputCap : costAt(rates, input, outputCap);
  return { amount: Math.max(amount, estimate), least, ...(isLast && { last: true }) };
}

export function releaseReservations(h: HandleRecord): void {
  for (const resource of RESOURCES) {
    h.ledgers[resource].reserved = 0;
    h.ledgers[resource].cut &&= undefined;
  }
}

function grantOf(h: HandleRecord, resource: 'tokens' | 'nanoUsd'): Grant {
  const { reserved: amount, cut } = h.ledgers[resource];
  // If this handle has a last answer to give, a reply that is cut off is not the end.
  return { amount, ...(cut && { cut: isReservedFor(h, cut.stop) ? {} : cut }) };
}

/** What the activity is told of the reservations that the call has. */
export function reservationOf(h: HandleRecord, turn: Turn): Pick<ModelJob, 'bound' | 'reserved' | 'granted'> {
  const { baseBytes = 0, outputCap = 0 } = h.agent ?? {};
  const [hasMoneyLimit, { cut }] = [isLimited(h, 'nanoUsd'), h.ledgers.tokens];
  const granted = {
    ...(cut && { tokens: grantOf(h, 'tokens') }),
    ...(hasMoneyLimit && { nanoUsd: grantOf(h, 'nanoUsd') }),
  };
  return {
    bound: { inputTokens: inputBoundOf(h, turn), baseBytes },
    ...((hasMoneyLimit || isLimited(h, 'tokens')) && { reserved: { baseBytes, outputCap } }),
    ...((hasMoneyLimit || cut) && { granted }),
  };
}
