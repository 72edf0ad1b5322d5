import { executeChild } from '@temporalio/workflow';
import type { agentTree } from 'coppice/workflows';

export async function handleTicket(id: string, prompt: string): Promise<string | undefined> {
  const result = await executeChild<typeof agentTree>('agentTree', {
    workflowId: `ticket-${id}`,
    taskQueue: 'coppice',
    parentClosePolicy: 'REQUEST_CANCEL', // closes the tree in good order if this workflow ends first
    args: [{ agent: 'support', prompt, budget: { maxTokens: 50_000 } }],
  });
  return result?.text;
}
