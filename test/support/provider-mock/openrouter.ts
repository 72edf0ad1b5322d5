import { anthropic } from './anthropic.ts';
import * as chat from './chat-completions.ts';
import { signThinking } from './claude-thinking.ts';
import { claudeFaults } from './claude.ts';
import type { Failure, Wire } from './dialect.ts';
import { parsed, partsOf } from './values.ts';

// Statuses and the body's form: openrouter.ai/docs/api/reference/errors-and-debugging
const failure = (code: number, message: string, metadata?: object) => ({
  status: code,
  body: { error: { message, code, metadata } },
  message,
});

/** The upstream's error comes as a string inside OpenRouter's: github.com/router-for-me/CLIProxyAPI/issues/497 */
const passedOn = ({ status, body, message }: Failure) => ({
  ...failure(status, 'Provider returned error', { raw: JSON.stringify(body), provider_name: 'Anthropic' }),
  message,
});

/** OpenRouter, with Claude behind it whatever the model's id. */
export const openrouter: Wire = {
  modelId: 'anthropic/claude-sonnet-4.5',
  async load() {
    const { createOpenRouter } = await import('@openrouter/ai-sdk-provider');
    return (settings) => createOpenRouter({ ...settings, compatibility: 'strict' });
  },
  path: chat.CHAT_PATH,
  read: chat.readChat,
  faults: ({ body, memory }) => claudeFaults(asMessages(body), memory),

  invalid: (message) => passedOn(anthropic.invalid(message)),
  errors: ({ modelId }) => ({
    // The messages are from memory, and so are the statuses of the key's limit and of the unknown model.
    'rate-limit': failure(429, 'Provider returned error', {
      raw: `${modelId} is temporarily rate-limited upstream. Please retry shortly.`,
      provider_name: 'Anthropic',
    }),
    quota: failure(402, 'Insufficient credits. Add more using https://openrouter.ai/settings/credits'),
    'spend-cap': failure(
      403,
      'Key limit exceeded (monthly limit). Manage it using https://openrouter.ai/settings/keys',
    ),
    auth: failure(401, 'User not found.'),
    server: failure(502, 'Provider returned error'),
    overloaded: failure(503, 'No instances available'),
    'model-not-found': failure(400, `${modelId} is not a valid model ID`),
  }),
  // From memory.
  noVision: () => failure(404, 'No endpoints found that support image input'),
  requestLimit: { ...anthropic.requestLimit!, failure: passedOn(anthropic.requestLimit!.failure) },
  countsCap: true,
  // github.com/Aider-AI/aider/issues/3721 and github.com/topoteretes/cognee/issues/1061
  overflow: ({ input, cap, limit }) =>
    failure(
      400,
      `This endpoint's maximum context length is ${limit} tokens. However, you requested about ${input + cap} tokens (${input} of text input${cap ? `, ${cap} in the output` : ''}). Please reduce the length of either one, or use the "middle-out" transform to compress your prompt automatically.`,
      { provider_name: null },
    ),

  callId: anthropic.callId,
  stream: (reply, exchange) =>
    chat.streamChat(reply, exchange, {
      // ReasoningDetailTextSchema in @openrouter/ai-sdk-provider
      reasoning({ text, signature }) {
        signThinking(asMessages(exchange.body), exchange.memory, { text, signature });
        const detail = { type: 'reasoning.text', format: 'anthropic-claude-v1', index: 0 };
        const signing = signature ? [{ reasoning_details: [{ ...detail, signature }] }] : [];
        return [{ reasoning: text, reasoning_details: [{ ...detail, text }] }, ...signing];
      },
      errorChunk: ({ error }) => ({ error, choices: chat.FAILED_CHOICES }),
    }),
};

/** What Claude is sent. That OpenRouter leaves out empty text and joins messages of one role is from memory. */
function asMessages({ model, messages, tools = [], reasoning, max_tokens }: any) {
  const system: object[] = [];
  const turns: { role: string; content: object[] }[] = [];
  for (const message of messages) {
    const role = message.role === 'tool' ? 'user' : message.role;
    const content = blocksOf(message);
    if (role === 'system') system.push(...content);
    else if (turns.at(-1)?.role === role) turns.at(-1)!.content.push(...content);
    else turns.push({ role, content });
  }
  return {
    model,
    system,
    max_tokens,
    messages: turns,
    tools: tools.flatMap(({ function: declared }: any) =>
      declared ? { name: declared.name, description: declared.description, input_schema: declared.parameters } : [],
    ),
    thinking: reasoning?.max_tokens && { type: 'enabled', budget_tokens: Math.max(reasoning.max_tokens, 1024) },
  };
}

function blocksOf({ role, content, tool_call_id, tool_calls = [], reasoning_details = [] }: any): object[] {
  const parts = partsOf(content).flatMap((part): object | [] => {
    const media = chat.mediaIn(part);
    if (!media) return part.text === '' ? [] : { type: 'text', text: part.text };
    const source = { type: media.base64 === undefined ? 'url' : 'base64', media_type: media.mediaType };
    return { type: part.image_url ? 'image' : 'document', source: { ...source, data: media.base64 } };
  });
  if (role === 'tool') {
    return [{ type: 'tool_result', tool_use_id: tool_call_id, content: typeof content === 'string' ? content : parts }];
  }
  return [
    // Claude checks the signatures: github.com/OpenRouterTeam/ai-sdk-provider/issues/439
    ...reasoning_details.map(({ text = '', signature }: any) => ({ type: 'thinking', thinking: text, signature })),
    ...parts,
    ...tool_calls.map(({ id, function: { name, arguments: json } }: any) => ({
      type: 'tool_use',
      id,
      name,
      input: parsed(json),
    })),
  ];
}
