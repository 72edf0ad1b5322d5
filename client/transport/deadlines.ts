/** How long the client waits before it says what is missing. They are read at each use, so that tests can shorten them. */
export const deadlines = {
  connectMs: 4_000,
  /** A call that takes longer is looked into. */
  slowMs: 1_500,
  serverGraceMs: 5_000,
  /** A worker that was started a moment ago has not polled yet. */
  workerGraceMs: 4_000,
  /** A killed worker stays listed as a poller for minutes, so only a deadline finds it out. */
  answerMs: 20_000,
};
