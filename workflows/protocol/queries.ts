import type { SettledFeed } from './commissions.ts';
import type { Position } from './jobs.ts';
import type { WireRequest } from './messages.ts';
import type { Reply, Result, Snapshot } from './types.ts';
import type { Usage } from './usage.ts';

/** With `stored`, the text is a preview or the output is left out, and those store entries have the whole. */
export type WireResult = Result & { pending?: WireRequest; stored?: { text?: string; output?: string } };

export interface WireSnapshot extends Snapshot {
  pendingReq: WireRequest | null;
  lastResult: WireResult | null;
}

export interface Progress {
  run: string;
  /** The turn that was asked about, or that a wait without a number is for. */
  turn: number;
  result: WireResult | null;
}

export interface Feed extends Progress {
  /** Where the turn's part of the transcript starts and how far it has come; null until it starts. */
  span: (Position & { after: string | null }) | null;
  /** The model attempt in flight. */
  live: { entry: string; attempt: number } | null;
  requests: WireRequest[];
}

/** What a walk over the tree needs of each handle. */
export interface Survey {
  run: string;
  snapshot: WireSnapshot;
  trace: { at: number; line: string }[];
  requests: WireRequest[];
  /** Children that have more requests than `requests` shows. */
  askFurther: string[];
  /** The calls that have been sent to another task queue, by their activity's id. */
  sentAway?: { activityId: string; taskQueue: string; tool: string }[];
  /** The background calls whose notice is still due to a turn. `passed` says that no hook here may answer the request. */
  unheard?: { name: string; request?: string; passed?: boolean }[];
}

/** What a handle had used when it ended, with an estimate for a model call in flight. */
export interface Remains {
  run: string;
  usage: Usage;
  /** The children that it still had, with the usage that it had heard of. */
  children: { id: string; usage: Usage }[];
}

/** Each query's argument and answer. Those with a prefix serve Coppice's own client and workers. */
export interface Queries {
  snapshot: [undefined, WireSnapshot];
  trace: [undefined, string[]];
  requests: [undefined, WireRequest[]];
  settled: [{ cursor?: number }, SettledFeed];
  'coppice.progress': [{ turn?: number }, Progress];
  'coppice.feed': [{ turn?: number }, Feed];
  'coppice.survey': [undefined, Survey];
  'coppice.transcript': [undefined, Position & { run: string }];
  'coppice.remains': [undefined, Remains];
  'coppice.reply': [{ verb: string; key: string }, Reply | null];
}
export type QueryName = keyof Queries;
