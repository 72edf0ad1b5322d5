// The built-in tool that delegates to a member of the team.
import { z } from 'zod';
import type { Delegation } from '../../workflows/protocol/jobs.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { textBytes } from '../../workflows/protocol/text.ts';
import type { Definition } from '../definitions.ts';
import type { BuiltInTool } from './built-ins.ts';
import { result } from './endings.ts';
import { errorOutput } from './outputs.ts';

function delegation(from: Definition, agent: string, prompt: Delegation['prompt']): Delegation {
  return { agent, prompt, reviewed: from.agent.afterTool && true };
}

export const task: BuiltInTool = {
  option: 'team',

  offer(team) {
    if (team.length === 0) return undefined;
    const roster = team.map(({ name, does }) => `- ${name}: ${does}`).join('\n');
    return {
      description: `Give a task to another agent and get its result. It sees only your prompt. The agents:\n${roster}`,
      inputSchema: z.object({ agent: z.enum(team.map(({ name }) => name)), prompt: z.string().min(1) }),
    };
  },

  async run(exec, plan) {
    const { agent, prompt } = JSON.parse(plan.shown) as { agent: string; prompt: string };
    const spec = exec.host.definitions.get(agent)?.spec;
    if (!spec) return result(exec, errorOutput(`Not run: there is no agent ${agent}.`));
    if (textBytes(prompt) > LIMITS.promptBytes)
      return result(exec, errorOutput(`Not run: a prompt may have ${LIMITS.promptBytes} bytes.`));
    const stored = await exec.store.putIfLong(
      prompt,
      `${exec.id}~${exec.activity.attempt}:prompt`,
      exec.job.inlineBytes,
    );
    return { plan, outcome: { kind: 'delegated', spec, task: delegation(exec.definition, agent, stored) } };
  },

  shortcut(definition, input, storePrompt) {
    const { agent, prompt } = input as Record<string, unknown>;
    const member = definition.team.find(({ name }) => name === agent);
    if (!member || typeof prompt !== 'string' || !prompt || textBytes(prompt) > LIMITS.promptBytes) return undefined;
    return storePrompt(prompt).then((stored) => delegation(definition, member.name, stored));
  },
};
