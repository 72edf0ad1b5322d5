// Import this before the harness: Temporal takes the first logger that it is given.
import { inspect } from 'node:util';
import { jest } from '@jest/globals';
import { DefaultLogger, Runtime } from '@temporalio/worker';

/** All that the worker logged at any level, and all that went to the console. */
export const logs: string[] = [];

const keep = (...values: unknown[]) => void logs.push(inspect(values, { depth: 10, maxStringLength: null }));

Runtime.install({
  logger: new DefaultLogger('DEBUG', keep),
  telemetryOptions: { logging: { filter: { core: 'WARN', other: 'WARN' }, forward: {} } },
});
for (const level of ['debug', 'info', 'log', 'warn', 'error'] as const) {
  jest.spyOn(console, level).mockImplementation(keep);
}
