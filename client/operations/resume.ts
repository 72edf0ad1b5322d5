import { askerPathOf, pathOf, ROOT } from '../../workflows/protocol/names.ts';
import type { Survey } from '../../workflows/protocol/queries.ts';
import type { Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, ifNotFound, refusal } from '../errors.ts';
import { parseAsJson } from './input.ts';
import type { Target } from '../transport/target.ts';
import { explained, survey, walk } from './survey.ts';
import { send } from './verbs.ts';
import { progressOf, wait } from './wait.ts';

const isInTurn = ({ snapshot }: Survey): boolean => snapshot.state === 'running' || snapshot.state === 'suspended';
const hasHadTurn = ({ snapshot }: Survey): boolean => (snapshot.lastResult?.turn ?? 0) > 0;

/** The highest handle that is in a turn, on the way to the asker or else below it. One that is not would never give a next Result. */
async function topOf(root: Target, requestId: string): Promise<Target & { turnsAhead: number }> {
  const above = [await survey(root)];
  for (const number of askerPathOf(above[0]?.run ?? '', requestId) ?? []) {
    if (above.some(isInTurn)) break;
    const child = above.at(-1)?.snapshot.children.find(({ id }) => pathOf(id).at(-1) === number);
    const found = child && (await survey({ ...root, handle: child.id }).catch(ifNotFound));
    if (!found) break;
    above.push(found);
  }
  const asker = above.at(-1);
  const open = asker?.requests.find(({ id }) => id === requestId);
  if (open && open.kind !== 'budget' && open.handle === ROOT)
    throw refusal({ error: `resume: no turn waits on ${requestId}, which a caller's ask opened; use answer` });
  // The call is in the background, and its notice starts the next turn.
  if (asker && open && open.kind !== 'budget' && !above.some(isInTurn))
    return { ...root, handle: asker.snapshot.id, turnsAhead: 1 };
  const top = above.find(isInTurn) ?? (await topAtRest(root, above, requestId));
  return { ...root, handle: top?.snapshot.id ?? root.handle, turnsAhead: 0 };
}

/** A handle at rest, such as the root of `start`, asks for more budget on behalf of the turns below it. */
async function topAtRest(root: Target, above: Survey[], requestId: string): Promise<Survey | undefined> {
  const asker = above.at(-1)!;
  const isOpen = asker.requests.some(({ id }) => id === requestId);
  // A repeat of an answer may come after the turn has ended.
  const ended = above.find(hasHadTurn);
  if (ended && !isOpen) return ended;

  const below = await walk({ ...root, handle: asker.snapshot.id }, (each) =>
    isInTurn(each) ? [] : each.snapshot.children.map(({ id }) => id),
  );
  const waiting = below.find((each) => isInTurn(each) && each.snapshot.pendingReq?.id === requestId);
  return waiting ?? below.find(isInTurn) ?? ended ?? below.find(hasHadTurn);
}

export async function resume(root: Target, given: unknown): Promise<Result> {
  const answer = accepted(parseAsJson('answer', given, (json) => parseVerb('answer', json)));
  const top = await explained(root, topOf(root, answer.id));
  // Read first, because another turn may follow this one at once.
  const { turn } = await progressOf(top, undefined);
  const reply = await send(root, 'answer', answer);
  if (!reply.ok) throw refusal(reply);
  return wait(top, { turn: Math.max(turn + top.turnsAhead, 1) }, true);
}
