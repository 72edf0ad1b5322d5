import { call, scripted, task, times, toolOf } from './agents.ts';

export const noop = toolOf(() => 'ok');
const tiny = { input: 1, output: 1 };

/** Wants six model calls of 40 tokens, five of them with a tool call. */
export function spender(name = 'spender', options = {}) {
  const usage = { input: 30, output: 10 };
  const script = ({ results }) =>
    results.length < 5 ? { text: 'so far', toolCalls: [call('noop')], usage } : { text: 'end', usage };
  return scripted(name, script, { tools: { noop }, ...options });
}

export function lead(name, member, width, options = {}) {
  const script = ({ results }) =>
    results.length
      ? { text: 'all fine', usage: tiny }
      : { toolCalls: times(width, () => task(member.name)), usage: tiny };
  return scripted(name, script, { team: [member], ...options });
}
