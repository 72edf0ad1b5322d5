// Claude's thinking and its signatures. The mock holds every model to the rules of the strictest one.
import { createHash } from 'node:crypto';
import type { Memory } from './dialect.ts';
import { sign } from './reply.ts';
import { isObject, partsOf } from './values.ts';

const INVALID = 'Invalid `signature` in `thinking` block';
// github.com/anomalyco/opencode/issues/48637
const UNBOUND = `${INVALID}. The block is bound to a different conversation. Remove the block, or set \`thinking.block_binding.prefix_mismatch_behavior\` to "drop_block".`;

/** Binds the thinking of a reply to its text and to the request that it answers. */
export function signThinking(body: any, memory: Memory, { text, signature }: { text: string; signature: string }) {
  if (signature) sign(memory, signature, { text: text.toWellFormed(), ...replay(body, memory).end });
}

export function* thinkingFaults(body: any, memory: Memory) {
  if (body.thinking?.type === 'enabled') yield* budgetFaults(body);
  for (const [at, { content }] of body.messages.entries()) {
    // From memory.
    if (partsOf(content).at(-1)?.type === 'thinking') {
      yield `messages.${at}: The final block in an assistant message cannot be \`thinking\`.`;
    }
  }
  yield* replay(body, memory).faults;
}

/**
 * Goes through the request's blocks. Thinking must come back with its own text
 * (github.com/anthropics/anthropic-sdk-python/issues/1598), behind the same system prompt, tools and messages, and
 * behind the same thinking, unless all before it is gone (platform.claude.com/docs/en/build-with-claude/preserved-thinking,
 * and "Thinking Block Binding" in @ai-sdk/anthropic's docs).
 */
function replay({ system, tools = [], messages, thinking }: any, { signed }: Memory) {
  const dropsUnbound = thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block';
  const hash = createHash('sha256').update(canonical([partsOf(system), tools.map(canonical).sort()]));
  const faults: string[] = [];
  let previous: string | undefined;
  for (const [at, { role, content }] of messages.entries()) {
    for (const [index, block] of partsOf(content).entries()) {
      if (block.type !== 'thinking' && block.type !== 'redacted_thinking') {
        hash.update(canonical([role, block]));
        continue;
      }
      const path = `messages.${at}.content.${index}`;
      const prefix = hash.copy().digest('hex');
      const given = (signed.get(block.signature) ?? []).filter(({ text }) => text === block.thinking);
      if (given.length === 0) faults.push(`${path}: ${INVALID}`);
      else if (given.some((was) => was.prefix === prefix && (!previous || was.previous === previous))) {
        previous = block.signature;
      } else if (!dropsUnbound) faults.push(`${path}: ${UNBOUND}`);
    }
  }
  return { faults, end: { prefix: hash.digest('hex'), previous } };
}

/** The order of keys and the cache markers are no part of what is compared. */
function canonical(value: unknown) {
  return JSON.stringify(value, (key, inner) => {
    if (key === 'cache_control') return undefined;
    return isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner;
  });
}

// platform.claude.com/docs/en/build-with-claude/extended-thinking/troubleshooting
function* budgetFaults({ thinking: { budget_tokens }, max_tokens, tool_choice, messages }: any) {
  if (budget_tokens < 1024) yield 'thinking.enabled.budget_tokens: Input should be greater than or equal to 1024';
  if (max_tokens <= budget_tokens) yield '`max_tokens` must be greater than `thinking.budget_tokens`.';
  if (['any', 'tool'].includes(tool_choice?.type))
    yield 'Thinking may not be enabled when tool_choice forces tool use.';

  // The turn in progress opens with thinking: github.com/Kilo-Org/kilocode/issues/5219.
  // The page above now says that such a request is served with thinking off. The mock keeps to the refusal.
  const isPrompt = ({ role, content }: any) =>
    role === 'user' && !partsOf(content).some(({ type }) => type === 'tool_result');
  const at = messages.findLastIndex(isPrompt) + 1;
  const type = partsOf(messages[at]?.content)[0]?.type;
  if (type && !type.endsWith('thinking')) {
    yield `messages.${at}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${type}\`. When \`thinking\` is enabled, a final \`assistant\` message must start with a thinking block (preceeding the lastmost set of \`tool_use\` and \`tool_result\` blocks). We recommend you include thinking blocks from previous turns. To avoid this requirement, disable \`thinking\`.`;
  }
}
