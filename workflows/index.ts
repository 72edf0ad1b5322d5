export { agentErrand, agentHandle, agentTree } from './entries.ts';
export { openTree, type OpenTreeOptions, type WorkflowTree } from './open-tree.ts';
export type { Answer, AskOptions, Result, TaskOptions, TreeInput } from './protocol/types.ts';
