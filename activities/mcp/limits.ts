/** The times and sizes that docs/mcp.md states. Only tests change them. */
export const LIMITS = {
  /** How long the connection to a server that only functions of `ctx` name stays open unused. */
  idleMs: 5 * 60_000,
  /** How many such connections may be idle at once. It matches the default of `maxConcurrentTurns`. */
  maxIdle: 64,
  /** How long after its first fault a call may be tried again. */
  retryMs: 30_000,
  /** How long callers wait for an optional server that is not known to be down. */
  optionalWaitMs: 10_000,
  /** How long an HTTP server's list of tools is used without asking again. */
  listMaxAgeMs: 60_000,
};

export type Limits = typeof LIMITS;
