import { defineSignal, getExternalWorkflowHandle, setHandler, Trigger, workflowInfo } from '@temporalio/workflow';
import type { Result } from 'coppice/workflows';

export async function askHandle(workflowId: string, prompt: string): Promise<Result> {
  const result = new Trigger<Result>();
  setHandler(defineSignal<[Result]>('result'), (value) => result.resolve(value));
  const handle = getExternalWorkflowHandle(workflowId);
  await handle.signal('wake', { prompt });
  await handle.signal('wait', { replyTo: workflowInfo().workflowId });
  return await result;
}
