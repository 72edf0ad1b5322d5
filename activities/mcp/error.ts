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
