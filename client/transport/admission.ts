// Temporal takes 10 Updates at once for a workflow, and an eleventh makes it drop the other ten as well. Callers who
// all try again then starve each other, so those on one connection stand in line.
import type { Link } from './link.ts';

const AT_ONCE = 8;

const linesByConnection = new WeakMap<object, Map<string, (() => void)[]>>();

/** Runs `work` at once, with a promise that resolves when its Update may go. */
export async function inLine<T>(
  link: Link,
  workflowId: string,
  work: (admitted: Promise<void>) => Promise<T>,
): Promise<T> {
  const lines = linesByConnection.get(link.client.connection) ?? new Map<string, (() => void)[]>();
  const line = lines.get(workflowId) ?? [];
  linesByConnection.set(link.client.connection, lines.set(workflowId, line));
  let admit = (): void => {};
  const admitted = new Promise<void>((resolve) => (admit = resolve));
  if (line.push(admit) <= AT_ONCE) admit();
  try {
    return await work(admitted);
  } finally {
    admit();
    line.splice(line.indexOf(admit), 1);
    line[AT_ONCE - 1]?.();
    if (line.length === 0) lines.delete(workflowId);
  }
}
