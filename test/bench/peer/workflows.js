import { Agent } from '@openai/agents-core';
import { activityAsTool, TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';

const parameters = {
  type: 'object',
  properties: { bytes: { type: 'number' } },
  required: ['bytes'],
  additionalProperties: false,
};

export async function steps(prompt) {
  const read = activityAsTool({ name: 'read', description: 'Reads', parameters }, { startToCloseTimeout: '1m' });
  const agent = new Agent({ name: 'worker', model: 'instant', tools: [read] });
  return (await new TemporalOpenAIRunner().run(agent, prompt, { maxTurns: 10_000 })).finalOutput;
}
