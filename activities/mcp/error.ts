/** A server's fault, in words that are safe to store. It has no `cause`, which could hold a secret. */
export class McpServerError extends Error {
  override readonly name = 'McpServerError';
  /** Whether the fault may pass with no change of settings. */
  readonly isRetryable: boolean;

  constructor(server: string, problem: string, isRetryable: boolean) {
    super(`MCP server ${JSON.stringify(server)} ${problem}`);
    this.isRetryable = isRetryable;
  }
}

export interface FaultKind {
  /** Another attempt may succeed. */
  isPassing: boolean;
  /** `unsent` and `expired` are proof that the server did not run the request. `unknown` means that it may have. */
  delivery: 'unsent' | 'expired' | 'unknown' | 'answered';
}

/** A request's failure on a connection, which agents may know by different names. Its message holds no secret. */
export class Fault extends Error {
  constructor(
    message: string,
    readonly kind: FaultKind,
  ) {
    super(message);
  }
}
