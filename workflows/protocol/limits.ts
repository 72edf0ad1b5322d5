const KiB = 1024;

/** Input past these is refused. Sizes are bytes of JSON, which is what Temporal stores. */
export const LIMITS = {
  promptBytes: 1024 * KiB,
  inboxItemBytes: 64 * KiB,
  inboxBytes: 256 * KiB,
  answerBytes: 64 * KiB,
  contextBytes: 64 * KiB,
  /** Of one image or file, in its own bytes. */
  fileBytes: 20 * 1024 * KiB,
  jsonDepth: 64,
  keyBytes: 128,
  labelBytes: 200,
  treeIdBytes: 128,
  workflowIdBytes: 255,
  liveChildren: 1000,
  callsPerReply: 1000,
  backgroundCalls: 100,
  /** Those that are set for a date, and all their prompts and contexts. */
  wakes: 100,
  wakeBytes: 128 * KiB,
  askBytes: 16 * KiB,
  taskNameBytes: 1024,
  waiters: 256,
  verbsInProgress: 1000,
} as const;

/** The most for any time limit or expiry: ten years. */
export const LONGEST_WAIT_MS = 10 * 366 * 86_400_000;

/** The most for a limit or a charge in dollars, so that sums of billionths stay exact. */
export const MOST_USD = 1_000_000;

/** How much of the past a handle keeps. With LIMITS, these bound its record. */
export const WINDOWS = {
  verbKeys: 256,
  traceLines: 100,
  refusals: 20,
  results: 32,
  /** Of one turn. */
  warnings: 10,
  closedChildren: 1000,
  settledBytes: 128 * KiB,
  requestBytes: 192 * KiB,
  reportedRequestBytes: 64 * KiB,
  heldAnswerBytes: 192 * KiB,
  /** The contexts of children that have not started yet: ten of the largest, as Temporal runs ten Updates at once. */
  heldContextBytes: 640 * KiB,
} as const;

/** Text up to these sizes travels in history; longer text travels as a store reference with a preview. */
export const INLINE = {
  resultBytes: 256 * KiB,
  outputBytes: 64 * KiB,
  promptBytes: 16 * KiB,
  /** Of the result of a task in the background, and of one that a caller gave. */
  noticeBytes: KiB,
  settledBytes: 8 * KiB,
  previewBytes: 200,
  warningBytes: 300,
} as const;

/** The calls of one reply share a fixed amount of the record. */
export function inlineBytesPerCall(calls: number): number {
  return Math.max(64, Math.min(4 * KiB, Math.floor((64 * KiB) / calls)));
}

export const DEFAULTS = {
  maxTurns: 6,
  maxConcurrent: 8,
  maxDepth: 3,
  inboxCap: 8,
  shutdownMs: 10_000,
  taskQueue: 'coppice',
} as const;
