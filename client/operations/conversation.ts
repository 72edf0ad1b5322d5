// A conversation is a tree whose first child is its agent, so its handle follows from the tree's id and the agent's name.
import { childIdOf, ROOT } from '../../workflows/protocol/names.ts';
import { preview } from '../../workflows/protocol/text.ts';
import type { Result, TreeInput } from '../../workflows/protocol/types.ts';
import { parseTreeId, parseVerb } from '../../workflows/protocol/verbs.ts';
import { accepted, type CoppiceError, hasCode, ifNotFound, refusal } from '../errors.ts';
import type { Link } from '../transport/link.ts';
import { query } from '../transport/query.ts';
import type { Target } from '../transport/target.ts';
import { checkOptions, checkTimeout, parseAsJson } from './input.ts';
import { startTree } from './start.ts';
import { survey } from './survey.ts';
import type { History, Prompt } from './uploads.ts';
import { close, spawn, wake } from './verbs.ts';
import { wait } from './wait.ts';

/** Callers who open one conversation at once share one spawn. */
const SPAWN_KEY = 'coppice.open';

export interface OpenOptions extends Omit<TreeInput, 'agent' | 'prompt'> {
  /** The id of the conversation's tree. */
  id: string;
  /** What the conversation starts with. */
  history?: History;
}

function takenByOther({ tree }: Target, agent: string): CoppiceError {
  const problem = `the tree "${tree}" is live, and is not a conversation with "${preview(agent, 80)}"`;
  return refusal({ error: `open: ${problem}; close it, or choose another id` });
}

export async function openConversation(link: Link, agent: string, options: OpenOptions): Promise<Target> {
  checkOptions('open', options, ['id', 'budget', 'context', 'history', 'inboxCap', 'shutdownMs']);
  const { id, budget, history, ...input } = options;
  accepted(parseAsJson('open', { agent, budget }, (json) => parseVerb('spawn', json)));
  const { root, isNew } = await startTree(link, accepted(parseTreeId(id)), input);
  const target = { ...root, handle: childIdOf(ROOT, agent, 1) };
  if (!isNew) {
    const [found, feed] = await Promise.all([
      survey(target).catch(ifNotFound),
      query(root, 'coppice.feed', { turn: 1 }),
    ]);
    // Only the root of a `run` has a turn.
    if (feed.span) throw takenByOther(root, agent);
    if (found?.snapshot.state === 'closed')
      throw refusal({
        error: `open: ${target.handle} is closed; to use the id again, close the tree "${root.tree}" too`,
      });
    if (found && found.snapshot.taskKey === undefined) return target;
    const { children } = (await survey(root)).snapshot;
    if (found || children.some((child) => child.id !== target.handle)) throw takenByOther(root, agent);
  }
  const child = await spawn(root, { agent, budget, history, key: SPAWN_KEY }).catch(async (error: unknown) => {
    // Another caller may have opened it meanwhile.
    const isUnused = async (): Promise<boolean> => !(await survey(target).catch(ifNotFound));
    if (isNew && hasCode(error, 'refused', 'notFound') && (await isUnused())) await close(root, {});
    throw error;
  });
  if (child.handle !== target.handle) throw takenByOther(root, agent);
  return child;
}

/** A wake, and then a wait for the turn that sees its prompt. */
export async function runTurn(
  target: Target,
  prompt: Prompt | undefined,
  options: { timeoutMs?: number },
): Promise<Result> {
  checkOptions('run', options, ['before', 'context', 'ifBusy', 'key', 'timeoutMs']);
  const { timeoutMs, ...wakeOptions } = options;
  checkTimeout('run', timeoutMs);
  const reply = await wake(target, prompt, wakeOptions);
  if (!reply.ok) throw refusal(reply);
  return wait(target, { turn: reply.turn, timeoutMs }, true);
}
