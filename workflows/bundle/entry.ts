export { agentErrand, agentHandle, agentTree } from '../entries.ts';
export * from './user-workflows.ts';
