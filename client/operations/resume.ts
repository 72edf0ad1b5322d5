import { askerPathOf, pathOf, ROOT } from '../../workflows/protocol/names.ts';
import type { Progress, Survey } from '../../workflows/protocol/queries.ts';
import type { Result } from '../../workflows/protocol/types.ts';
import { parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, ifNotFound, refusal } from '../errors.ts';
import { wholeRequest } from './read.ts';
import { parseAsJson } from './input.ts';
import { backOff } from '../transport/async.ts';
import type { Target } from '../transport/target.ts';
import { explained, survey, walk } from './survey.ts';
import { send } from './verbs.ts';
import { patiently, progressOf, wait } from './wait.ts';

const POLL_MS = { first: 50, longest: 2_000 };

const isInTurn = ({ snapshot }: Survey): boolean => snapshot.state === 'running' || snapshot.state === 'suspended';
const hasHadTurn = ({ snapshot }: Survey): boolean => (snapshot.lastResult?.turn ?? 0) > 0;

/** The highest handle that is in a turn, on the way to the asker or else below it. One that is not would never give a next Result. */
async function topOf(root: Target, requestId: string): Promise<Target & { call?: string }> {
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
  const call = asker?.unheard?.find(({ request }) => request === requestId)?.name;
  if (asker && call) return { ...root, handle: asker.snapshot.id, call };
  const top = above.find(isInTurn) ?? (await topAtRest(root, above, requestId));
  return { ...root, handle: top?.snapshot.id ?? root.handle };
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

/** The result of the turn that gets a background call's notice. There may be none: the call can ask again, or be stopped. */
async function followCall(asker: Target, call: string, before: Progress, signal: AbortSignal): Promise<Result> {
  const blank = { tree: asker.tree, handle: asker.handle, turn: before.turn, text: '', turns: 0, totalTokens: 0 };
  for (const pause = backOff(POLL_MS.first, POLL_MS.longest); ; await pause(signal)) {
    const seen = await patiently(() => survey(asker), signal);
    const { state, pendingReq } = seen.snapshot;
    const due = seen.unheard?.find(({ name }) => name === call);
    if (!due || pendingReq || state === 'closed') {
      const { turn } = await patiently(() => progressOf(asker, undefined, signal), signal);
      if (turn > before.turn || !before.result || before.result.status === 'pending')
        return wait(asker, { turn }, true);
      const status = state === 'closed' ? 'closed' : 'interrupted';
      return { ...blank, status, isError: true, error: `${call} was stopped in the background` };
    }
    const request = due.passed && !isInTurn(seen) && seen.requests.find(({ id }) => id === due.request);
    if (!request) continue;
    const pending = await patiently(() => wholeRequest({ ...asker, run: seen.run, signal }, request), signal);
    return { ...blank, status: 'pending', isError: false, pending };
  }
}

export async function resume(root: Target, given: unknown): Promise<Result> {
  const answer = accepted(parseAsJson('answer', given, (json) => parseVerb('answer', json)));
  const top = await explained(root, topOf(root, answer.id));
  // Read first, because another turn may follow this one at once.
  const before = await progressOf(top, undefined);
  const reply = await send(root, 'answer', answer);
  if (!reply.ok) throw refusal(reply);
  const { call, ...target } = top;
  if (call) return target.link.race([(signal) => followCall(target, call, before, signal)]);
  return wait(target, { turn: Math.max(before.turn, 1) }, true);
}
