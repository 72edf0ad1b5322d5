// The conversation that a request is about, and how it stands.
import type { TreeEvent } from '../../../transcripts/events/public.ts';
import { eventsIn } from '../../../transcripts/events/rows.ts';
import { EVENT_KEY, type StoredPosition } from '../../../workflows/protocol/events.ts';
import type { Request as AgentRequest } from '../../../workflows/protocol/types.ts';
import { ifNotFound } from '../../errors.ts';
import type { OpenOptions } from '../../operations/conversation.ts';
import type { Source } from '../../operations/errands.ts';
import { filledEvent, findEvents } from '../../operations/events.ts';
import { fromLog } from '../../operations/from-store.ts';
import { openRequestEvents, storedPositionOf, storedRunOf } from '../../operations/in-store.ts';
import { positionOf } from '../../operations/transcript.ts';
import { isOpen } from '../../transport/history.ts';
import { type Target, workflowOf } from '../../transport/target.ts';

/** What `authorize` gives: the options of `open`, and what this user may do. */
export interface ChatAccess extends Omit<OpenOptions, 'id'> {
  /** The id of the conversation's tree. Default: the chat's id, which the browser chooses. */
  id?: string;
  /** Whether this user may see what a request is about, and answer it. Default: no. */
  mayAnswer?: (request: AgentRequest) => boolean | Promise<boolean>;
  /** The name that this user's answers are recorded under. */
  by?: string;
}

export interface Chat {
  target: Target;
  agent: string;
  access: ChatAccess;
  resetStep: boolean;
  onError: (error: Error) => void;
}

export interface Standing {
  source: Source;
  position: StoredPosition;
  /** Neither its workflow nor that of its tree has ended. */
  isLive: boolean;
}

export type RequestEvent = Extract<TreeEvent, { type: 'request' }>;

/** Null if there is no such conversation yet. */
export async function standingOf({ target }: Chat): Promise<Standing | null> {
  const [run, description, root] = await Promise.all([
    storedRunOf(target),
    target.link.describe(workflowOf(target)).catch(ifNotFound),
    target.link.describe(target.tree).catch(ifNotFound),
  ]);
  const isLive = [description, root].every((each) => each && isOpen(each));
  const position = run && (await storedPositionOf({ ...target, run }));
  if (position) return { source: { ...target, run }, position, isLive };
  const asked = description && (await positionOf(target).catch(ifNotFound));
  return asked && { source: { ...target, run: asked.run }, position: { turn: 0, steers: 0, ...asked }, isLive };
}

export async function openRequests(source: Source): Promise<RequestEvent[]> {
  const events = await Promise.all((await openRequestEvents(source)).map((event) => filledEvent(source.link, event)));
  return events.filter((event) => event?.type === 'request');
}

export const mayAnswer = async ({ access }: Chat, request: AgentRequest): Promise<boolean> =>
  (await access.mayAnswer?.(structuredClone(request))) === true;

export interface Reply {
  /** The number of the row that it starts with. */
  seq: number;
  /** Its turn has no final Result. */
  isOpen: boolean;
  /** Nor does it only wait for an answer. */
  isBusy: boolean;
}

/** The latest reply, or undefined if the log has none. */
export async function latestReply({ source, position, isLive }: Standing): Promise<Reply | undefined> {
  const { handle } = source;
  const { turn, steers } = position;
  const [start, end] = await findEvents(source, [EVENT_KEY.turn(handle, turn, steers), EVENT_KEY.result(handle, turn)]);
  if (!start || start.type === 'result') return undefined;
  if (end || !isLive) return { seq: start.seq, isOpen: false, isBusy: false };
  const rows = await fromLog(source, (log, scope) => log.under(scope, EVENT_KEY.pending(handle, turn)));
  const paused = rows?.flatMap(eventsIn).findLast(({ seq }) => seq > start.seq);
  const id = paused?.type === 'result' && paused.result.pending?.id;
  const isPaused = id && (await findEvents(source, [EVENT_KEY.closed(id)])).length === 0;
  return { seq: start.seq, isOpen: true, isBusy: !isPaused };
}
