export { agentErrand, agentHandle, agentTree } from './entries.ts';
export type { Result, TreeInput } from './protocol/types.ts';
