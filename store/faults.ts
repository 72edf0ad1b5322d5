/** A driver's code for an error: PostgreSQL's SQLSTATE, SQLite's result code or the system's error name. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string }).code;
}
