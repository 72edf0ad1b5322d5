// The tools that Coppice itself offers a model. The handle carries their calls out, so they have no `execute`.
import type { Delegation } from '../../workflows/protocol/jobs.ts';
import type { Agent } from '../agent.ts';
import type { Definition } from '../definitions.ts';
import type { CallEntry, Plan } from '../../transcripts/entries.ts';
import type { AnyTool } from '../tool.ts';
import { taskSend, taskStop, taskWait } from './controls.ts';
import type { Execution } from './execution.ts';
import { task } from './task.ts';

export interface BuiltInTool {
  /** The option of `agent()` that brings the tool. An agent that sets it may have no tool of its own by this name. */
  option: 'team' | 'background';
  /** An approver may change its input. The handle words the results of the others, and would not tell the model. */
  isEditable?: true;
  /** What the model is offered, or undefined if this agent does not get the tool. */
  offer(agent: Agent, team: Agent[]): (AnyTool & { description: string }) | undefined;
  /** Ends the tool activity of a call that has been cleared. */
  run(exec: Execution, plan: Plan): Promise<CallEntry>;
  /** With no hook to consult, a call needs no tool activity. Undefined leaves it to one, to say what is wrong. */
  shortcut?(definition: Definition, input: unknown, storePrompt: StorePrompt): Promise<Delegation> | undefined;
}

export type StorePrompt = (prompt: string) => Promise<Delegation['prompt']>;

export const BUILT_IN_TOOLS: Record<string, BuiltInTool> = {
  task,
  task_send: taskSend,
  task_wait: taskWait,
  task_stop: taskStop,
};
