import { type WorkflowInterceptorsFactory, workflowInfo } from '@temporalio/workflow';

/** A root's next run goes to a task queue that no worker serves, so it never begins. */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  outbound: [
    {
      continueAsNew: (input, next) =>
        next(workflowInfo().parent ? input : { ...input, options: { ...input.options, taskQueue: 'unserved' } }),
    },
  ],
});
