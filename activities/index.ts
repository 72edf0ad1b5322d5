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
  Named,
  PerCall,
  ToolCall,
} from './agent.ts';
export type { Allowance, AllowanceContext } from './allowances.ts';
export type { Price } from './model/prices.ts';
export type { McpOption, McpServer } from './mcp/config.ts';
export { patientFetch } from './patient-fetch.ts';
export { suspend, tool } from './tool.ts';
export type { Charge, HookContext, RunningToolContext, SuspendOptions, Suspension, Tool, ToolContext } from './tool.ts';
