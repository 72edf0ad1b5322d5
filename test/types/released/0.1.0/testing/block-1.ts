import { scriptedModel } from 'coppice/testing';

// Delegates, then repeats what it was told.
export const boss = scriptedModel(
  ({ prompt, results }) => results[0] ?? { toolCalls: [{ name: 'task', input: { agent: 'billing', prompt } }] },
);
