import { askerPathOf, pathOf } from '../../workflows/protocol/names.ts';
import type { Survey } from '../../workflows/protocol/queries.ts';
import type { Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, ifNotFound, refusal } from '../errors.ts';
import { parseAsJson } from './input.ts';
import type { Target } from '../transport/target.ts';
import { explained, survey } from './survey.ts';
import { send } from './verbs.ts';
import { progressOf, wait } from './wait.ts';

const isInTurn = ({ snapshot }: Survey): boolean => snapshot.state === 'running' || snapshot.state === 'suspended';
const hasHadTurn = ({ snapshot }: Survey): boolean => (snapshot.lastResult?.turn ?? 0) > 0;

/** The highest handle on the way to the asker that is in a turn. One that is not would never give a next Result. */
async function topOf(root: Target, requestId: string): Promise<Target> {
  const above = [await survey(root)];
  for (const number of askerPathOf(above[0]?.run ?? '', requestId) ?? []) {
    if (above.some(isInTurn)) break;
    const child = above.at(-1)?.snapshot.children.find(({ id }) => pathOf(id).at(-1) === number);
    const found = child && (await survey({ ...root, handle: child.id }).catch(ifNotFound));
    if (!found) break;
    above.push(found);
  }
  // A repeat of an answer may come after the turn has ended.
  const top = above.find(isInTurn) ?? above.find(hasHadTurn);
  return { ...root, handle: top?.snapshot.id ?? root.handle };
}

export async function resume(root: Target, given: unknown): Promise<Result> {
  const answer = accepted(parseAsJson('answer', given, (json) => parseVerb('answer', json)));
  const top = await explained(root, topOf(root, answer.id));
  // Read first, because another turn may follow this one at once.
  const { turn } = await progressOf(top, undefined);
  const reply = await send(root, 'answer', answer);
  if (!reply.ok) throw refusal(reply);
  return wait(top, { turn: Math.max(turn, 1) }, true);
}
