// The built-in tool that delegates to a member of the team.
import { z } from 'zod';
import type { Delegation } from '../../workflows/protocol/jobs.ts';
import { LIMITS } from '../../workflows/protocol/limits.ts';
import { textBytes } from '../../workflows/protocol/text.ts';
import type { Definition } from '../definitions.ts';
import type { BuiltInTool } from './built-ins.ts';
import { result } from './endings.ts';
import { errorOutput } from './outputs.ts';

function delegation(from: Definition, agent: string, prompt: Delegation['prompt'], background: unknown): Delegation {
  return {
    agent,
    prompt,
    reviewed: from.agent.afterTool && true,
    ...(from.agent.background && background === true && { background }),
  };
}

export const task: BuiltInTool = {
  option: 'team',
  isEditable: true,

  offer({ background }, team) {
    if (team.length === 0) return undefined;
    const roster = team.map(({ name, does }) => `- ${name}: ${does}`).join('\n');
    const inputSchema = z.object({ agent: z.enum(team.map(({ name }) => name)), prompt: z.string().min(1) });
    const choice = z
      .boolean()
      .nullish()
      .describe('Go on at once with an id for the agent, and get its result later as a notice');
    return {
      description: `Give a task to another agent and get its result. It sees only your prompt. The agents:\n${roster}`,
      inputSchema: background ? inputSchema.extend({ background: choice }) : inputSchema,
    };
  },

  async run(exec, plan) {
    const { agent, prompt, background } = JSON.parse(plan.shown) as {
      agent: string;
      prompt: string;
      background?: boolean;
    };
    const spec = exec.host.definitions.get(agent)?.spec;
    if (!spec) return result(exec, errorOutput(`Not run: there is no agent ${agent}.`));
    if (textBytes(prompt) > LIMITS.promptBytes)
      return result(exec, errorOutput(`Not run: a prompt may have ${LIMITS.promptBytes} bytes.`));
    const stored = await exec.store.putIfLong(
      prompt,
      `${exec.id}~${exec.activity.attempt}:prompt`,
      exec.job.inlineBytes,
    );
    // The review is what tells the model of an edit.
    const task = {
      ...delegation(exec.definition, agent, stored, background),
      ...(plan.isEdited && { reviewed: plan.isEdited }),
    };
    return { plan, outcome: { kind: 'delegated', spec, task } };
  },

  shortcut(definition, input, storePrompt) {
    const { agent, prompt, background } = input as Record<string, unknown>;
    if (definition.agent.background && typeof (background ?? false) !== 'boolean') return undefined;
    const member = definition.team.find(({ name }) => name === agent);
    if (!member || typeof prompt !== 'string' || !prompt || textBytes(prompt) > LIMITS.promptBytes) return undefined;
    return storePrompt(prompt).then((stored) => delegation(definition, member.name, stored, background));
  },
};
