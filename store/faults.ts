/** A driver's code for an error: PostgreSQL's SQLSTATE, SQLite's result code or the system's error name. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string }).code;
}

/** Faults that say nothing against the statement, which may work if it is sent again. */
const PASSING_CODES = [
  // SQLite: locked, out of room or memory, or a disk that fails.
  /^SQLITE_(BUSY|LOCKED|PROTOCOL|FULL|NOMEM|IOERR|CANTOPEN)/,
  // PostgreSQL's classes: connection, rollback, out of resources, and shutdown, start-up or cancellation.
  /^(08|40|53|57)[\dA-Z]{3}$/,
  // A lock's timeout, a disk that fails, and a server that is read-only during a failover.
  /^(55P03|58000|58030|25006)$/,
  // The server ended a transaction that this process left waiting for too long.
  /^25P03$/,
  // The network. A server that restarts can take its name or its socket's file with it.
  /^E(CONN(RESET|REFUSED|ABORTED)|PIPE|TIMEDOUT|(HOST|NET)(UNREACH|DOWN)|ADDRNOTAVAIL|AI_AGAIN|NOTFOUND|NOENT|[MN]FILE)$/,
];

/** `pg` gives no code to a connection that ends or times out. */
const PASSING_MESSAGE =
  /^(Connection terminated|Query read timeout|timeout exceeded|timeout expired|Client has encountered a connection error)/;

/** False for all that is not known to pass, such as a missing table, a missing right or a closed store. */
export function isPassing(error: unknown): boolean {
  const code = codeOf(error);
  return code ? PASSING_CODES.some((codes) => codes.test(code)) : PASSING_MESSAGE.test((error as Error).message);
}
