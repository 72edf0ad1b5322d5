import { proxySinks, workflowInfo, type WorkflowInterceptorsFactory } from '@temporalio/workflow';

const { audit } = proxySinks<{ audit: { started(type: string): void } }>();

export const interceptors: WorkflowInterceptorsFactory = () => ({
  inbound: [
    {
      execute(input, next) {
        audit.started(workflowInfo().workflowType);
        return next(input);
      },
    },
  ],
});
