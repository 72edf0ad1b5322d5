import { DefaultLogger, Runtime } from '@temporalio/worker';
import { WORKFLOW } from '../../workflows/protocol/names.ts';

/** Keeps Temporal's logs to what a test's author should see, unless they set up its Runtime themselves. */
export function quietLogs(): void {
  const stderr = new DefaultLogger('WARN');
  const logger = new DefaultLogger('WARN', ({ level, message, meta }) => {
    // Tests make models fail on purpose, and the Result says so.
    const stack = (meta?.error as Error | undefined)?.stack;
    const workflowFailed =
      [WORKFLOW.tree, WORKFLOW.handle].includes(meta?.workflowType as never) && stack?.startsWith('ApplicationFailure');
    if (message !== 'Activity failed' && !workflowFailed) stderr.log(level, message, meta);
  });
  try {
    Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } } });
  } catch (error) {
    if ((error as Error).name !== 'IllegalStateError') throw error;
  }
}
