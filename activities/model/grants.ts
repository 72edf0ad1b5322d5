// Holds an attempt to what its handle has set aside for it, or says what more it needs.
import type { ModelOutcome } from '../../workflows/protocol/jobs.ts';
import { noUsage } from '../../workflows/protocol/usage.ts';
import { isReply } from '../items.ts';
import { amountsOf, type CallSize, type LoweredCap, outputWithin, sizeOf } from './call-size.ts';
import { lastAnswerFor, type Room } from './last-answer.ts';
import { inputBoundOf, ladderOf, type Materials, type Plan } from './plan.ts';
import type { Tariff } from './prices.ts';
import { outputReserveOf } from './shaping/settings.ts';

type Shortfall = Extract<ModelOutcome, { kind: 'underReserved' }>;

export interface Fit {
  plan: Plan;
  size: CallSize;
  cap?: LoweredCap;
}

/** The handle reserves by what the last call reported, and by what it was told of the agent at its start. */
function grownSizes(materials: Materials, plan: Plan): Omit<Shortfall, 'kind' | 'usage'> | undefined {
  const { job, definition, past, baseBytes } = materials;
  if (!job.reserved) return undefined;
  const outputCap = outputReserveOf(definition.agent.settings, plan.target.model);
  const last = past.items.findLast(isReply)?.source;
  const mayHaveGrown =
    ladderOf(job.attempt).form?.plain ?? (last?.wasCut && (last.maker !== plan.target.maker || !plan.wasCut));
  const missingTokens = mayHaveGrown
    ? Math.max(0, inputBoundOf(materials, plan) - (job.bound?.inputTokens ?? Infinity))
    : 0;
  if (baseBytes <= job.reserved.baseBytes && outputCap <= job.reserved.outputCap && !missingTokens) return undefined;
  return { baseBytes: Math.max(baseBytes, job.reserved.baseBytes), outputCap, missingTokens };
}

export function fitToGrants(materials: Materials, plan: Plan, tariff: Tariff | undefined): Fit | Shortfall {
  const { job } = materials;
  const grown = grownSizes(materials, plan);
  const whole: Fit = { plan, size: sizeOf(materials, plan, tariff) };
  const grants = (['tokens', 'nanoUsd'] as const).flatMap((resource) => {
    const grant = job.granted?.[resource];
    return grant ? { ...grant, resource, room: { [resource]: grant.amount } } : [];
  });
  const isUnderclaimed = grants.some(({ cut, room }) => !cut && outputWithin(room, whole.size) < whole.size.output);
  const room = Object.assign({}, ...grants.map((grant) => grant.room)) as Room;
  const fit = job.isLast && !isUnderclaimed && !grown ? lastAnswerFor(room, materials, whole, tariff) : whole;
  const { size } = fit;
  const output = outputWithin(room, size);

  if (!grown && !isUnderclaimed && output >= size.leastOutput) {
    if (output === size.output) return fit;
    const tightest = grants.find((grant) => outputWithin(grant.room, size) === output);
    return { ...fit, cap: { output, stop: tightest?.cut?.stop } };
  }
  const [most, least] = [amountsOf(whole.size, size.output), amountsOf(size, size.leastOutput)];
  // What a last answer needs at the least is known only once it has been shortened.
  const mayShorten = job.isLast && (isUnderclaimed || grown);
  const quotes = grants.map(({ resource }) => [
    resource,
    { amount: most[resource], least: mayShorten ? 1 : Math.max(1, least[resource]) },
  ]);
  return {
    kind: 'underReserved',
    ...(grown ?? job.reserved ?? { baseBytes: 0, outputCap: 0 }),
    ...(job.granted && { quotes: Object.fromEntries(quotes) as Shortfall['quotes'], rates: tariff && size.rates }),
    usage: noUsage(),
  };
}
