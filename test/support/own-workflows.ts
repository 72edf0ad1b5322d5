import * as workflow from '@temporalio/workflow';
import type { Result } from 'coppice/workflows';

const { lookUp } = workflow.proxyActivities<{ lookUp(id: string): Promise<string> }>({ startToCloseTimeout: '1m' });

export async function handleTicket(id: string): Promise<string> {
  const input = { agent: 'support', prompt: await lookUp(id), budget: { maxTokens: 50_000 } };
  const result: Result = await workflow.executeChild('agentTree', {
    workflowId: `ticket-${id}`,
    parentClosePolicy: 'REQUEST_CANCEL',
    args: [input],
  });
  return result.text;
}

export async function askHandle(workflowId: string, prompt: string): Promise<Result> {
  const result = new workflow.Trigger<Result>();
  workflow.setHandler(workflow.defineSignal<[Result]>('result'), (value) => result.resolve(value));
  const handle = workflow.getExternalWorkflowHandle(workflowId);
  await handle.signal('wake', { prompt });
  await handle.signal('wait', { replyTo: workflow.workflowInfo().workflowId });
  return await result;
}

/** Becomes the tree whose record this is, as its earlier run would have. */
export function becomeTree(carried: unknown): Promise<never> {
  return workflow.makeContinueAsNewFunc({ workflowType: 'agentTree' })(null, carried);
}
