export type * from '../workflows/protocol/types.ts';
export { agent } from './agent.ts';
export type {
  AfterTool,
  Agent,
  AgentOptions,
  BeforeTool,
  BudgetInfo,
  CloseContext,
  Model,
  ModelSettings,
  ToolCall,
} from './agent.ts';
export type { McpOption, McpServer } from './mcp/config.ts';
export { suspend, tool } from './tool.ts';
export type { HookContext, SuspendOptions, Suspension, Tool, ToolContext } from './tool.ts';
