// The promises about money, reserves and limits for one turn, held against the calls that were really made.
import { hasStarted } from '../../workflows/core/record/phase.ts';
import type { ModelJob } from '../../workflows/protocol/jobs.ts';
import type { Outcome } from '../../workflows/protocol/messages.ts';
import { toNanoUsd } from '../../workflows/protocol/money.ts';
import { Violation, type Workflow, type World } from './world.ts';

const METERED = [
  ['tokens', 'maxTokens', (max: number) => max],
  ['nanoUsd', 'maxUsd', toNanoUsd],
] as const;

export interface Spent {
  tokens: number;
  nanoUsd: number;
  toolCalls: number;
}

/** A call as one of the handles at or above it has to count it. */
export interface Counted {
  spent: Spent;
  turn: number;
  usesReserve: boolean;
}

function fail(check: string, { h }: Workflow, detail: string): never {
  throw new Violation(check, `${h.id} ${detail}`);
}

const latestTurnOf = ({ h }: Workflow) =>
  h.turn && hasStarted(h.turn) ? h.turn.number : (h.results.at(-1)?.outcome.turn ?? 0);

const total = (calls: Counted[], kind: keyof Spent) => calls.reduce((sum, { spent }) => sum + spent[kind], 0);

export function countCall(workflow: Workflow, spent: Spent, isLast = false): void {
  for (const owner of workflow.chain) {
    const usesReserve = isLast && (owner === workflow || (owner === workflow.parent && !owner.parent));
    // A tool call is spent when it is admitted, which may have been a turn earlier unless that turn waits for it.
    const isAwaited = (each: Workflow) =>
      each.parent!.h.turn?.calls.some((call) => 'child' in call && each.h.id.endsWith(`.${call.child}`));
    const hasBackground = owner.detached.size > 0 || owner.h.children.some(({ kept }) => kept);
    const isOfTurn =
      !spent.toolCalls || (!hasBackground && workflow.chain.slice(0, workflow.chain.indexOf(owner)).every(isAwaited));
    const call = { spent, turn: isOfTurn ? latestTurnOf(owner) : -1, usesReserve };
    const { budget, id } = owner.h;
    const ofTurn = owner.calls.filter(({ turn }) => turn === call.turn);
    if (spent.toolCalls && isOfTurn && total(ofTurn, 'toolCalls') >= (budget.perTurn?.maxToolCalls ?? Infinity))
      fail('tool-call limit', workflow, `exceeds perTurn.maxToolCalls of ${id}`);
    if (spent.tokens && total(ofTurn, 'tokens') >= (budget.perTurn?.maxTokens ?? Infinity))
      fail('token limit', workflow, `starts a model call when ${id} has used its perTurn.maxTokens`);
    owner.calls.push(call);
    ofTurn.push(call);

    for (const [kind, limit, amountOf] of METERED) {
      for (const [max, calls] of [[budget[limit], owner.calls] as const, [budget.perTurn?.[limit], ofTurn] as const]) {
        if (max === undefined || !spent[kind]) continue;
        const size = amountOf(max);
        if (kind === 'nanoUsd' && total(calls, kind) > size) fail('money limit', workflow, `exceeds ${max} of ${id}`);
        const ordinary = calls.filter((each) => !each.usesReserve);
        if (budget.reserve && total(ordinary, kind) > size - Math.floor(size * budget.reserve))
          fail('reserve', workflow, `spends the reserve of ${limit} of ${id}`);
      }
    }
  }
}

export function checkLastAnswer(world: World, workflow: Workflow, job: ModelJob): void {
  if (!job.isLast) return;
  world.count('last answer');
  if (!job.toolsOff) fail('reserve', workflow, 'has tools on for its last answer');
  workflow.lastAnswerIn = job.turn;
}

/** A hard limit stops a call only if what is really left is less than some call has needed. */
export function checkHardStop(world: World, workflow: Workflow, { stop, turn, turns }: Outcome): void {
  const owner = world.workflows.get(stop!.owner)!;
  const [kind, , amountOf] = METERED.find(([, limit]) => stop!.limit.endsWith(limit)) ?? [];
  // Engine 1 takes no part of a claim, and does not say what it needed.
  if (!kind || owner.estimated || world.scenario.released) return;
  const size = amountOf!(stop!.max);
  const kept = Math.floor(size * (owner.h.budget.reserve ?? 0));
  if (size - kept - owner[kind] >= world.mostNeeded[kind])
    fail('early stop', workflow, `is stopped by ${stop!.limit} when ${stop!.owner} has used ${owner[kind]} of ${size}`);

  const hadWork = !workflow.wasSteered && turns > 0 && turns < (workflow.h.budget.maxTurns ?? 6);
  const isOwed = owner === workflow && !!owner.parent && stop!.hasReserve && hadWork && owner[kind] < size;
  if (isOwed && workflow.lastAnswerIn !== turn) fail('reserve', workflow, 'gives no last answer');
}
