import { readMessages } from './anthropic.ts';
import { awsMessage } from './aws-event-stream.ts';
import { asMessages, converseFaults } from './bedrock-request.ts';
import { signThinking } from './claude-thinking.ts';
import { claudeFaults } from './claude.ts';
import type { Wire } from './dialect.ts';
import { MIB, randomId } from './values.ts';

const FROM_MODEL = 'The model returned the following errors: ';

// The body has only the message (@ai-sdk/amazon-bedrock's bedrock-error.ts). The header's form is from memory.
const failure = (status: number, type: string, message: string) => ({
  status,
  headers: { 'x-amzn-errortype': `${type}:http://internal.amazon.com/coral/com.amazon.bedrock/` },
  body: { message },
  message,
});
const invalid = (message: string) => failure(400, 'ValidationException', message);
const event = (type: string, payload: object) => awsMessage('event', type, payload);

// BedrockStreamSchema in @ai-sdk/amazon-bedrock's bedrock-chat-language-model.ts
const EXCEPTIONS = {
  server: 'internalServerException',
  'rate-limit': 'throttlingException',
  quota: 'throttlingException',
  'context-overflow': 'validationException',
};

/** The Converse API, with Claude behind it. */
export const bedrock: Wire = {
  modelId: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
  async load() {
    const { createAmazonBedrock } = await import('@ai-sdk/amazon-bedrock');
    return (settings) => createAmazonBedrock({ ...settings, region: 'us-east-1' });
  },
  path: /^\/v1\/model\/(.+)\/converse-stream$/,
  contentType: 'application/vnd.amazon.eventstream',
  read: (body) => readMessages(asMessages(body)),

  *faults({ body, modelId, memory }) {
    yield* converseFaults(body, modelId);
    // github.com/anomalyco/opencode/issues/3077
    for (const fault of claudeFaults({ ...asMessages(body), model: modelId }, memory)) yield FROM_MODEL + fault;
  },

  invalid,
  errors: () => ({
    // github.com/strands-agents/agent-builder/issues/31
    'rate-limit': failure(429, 'ThrottlingException', 'Too many tokens, please wait before trying again.'),
    // github.com/minorun365/agent-book/issues/29
    quota: failure(429, 'ThrottlingException', 'Too many tokens per day, please wait before trying again.'),
    // From here on, from memory. Bedrock has no spend cap, but a budget can attach a policy that denies access.
    'spend-cap': failure(
      403,
      'AccessDeniedException',
      'User: arn:aws:iam::123456789012:user/mock is not authorized to perform: bedrock:InvokeModelWithResponseStream with an explicit deny in an identity-based policy',
    ),
    auth: failure(403, 'AccessDeniedException', 'Authentication failed: Please make sure your API Key is valid.'),
    server: failure(
      500,
      'InternalServerException',
      'The system encountered an unexpected error during processing. Try your request again.',
    ),
    overloaded: failure(503, 'ServiceUnavailableException', 'Bedrock is unable to process your request.'),
    'model-not-found': invalid('The provided model identifier is invalid.'),
  }),
  // These two are from memory.
  noVision: () =>
    invalid(
      "This model doesn't support the image content block that you provided. Update the content block and try again.",
    ),
  requestLimit: { bytes: 25 * MIB, failure: invalid('Input is too long.') },
  // It names no numbers: github.com/continuedev/continue/issues/9592
  overflow: () => invalid(`${FROM_MODEL}Input is too long for requested model.`),

  callId: () => `tooluse_${randomId(22)}`,
  stream({ reasoning, texts, calls, usage, finishIn }, { body, memory }) {
    const chunks: Buffer[] = [];
    let blocks = 0;
    /** Each group of deltas is one chunk. */
    const addBlock = (groups: object[][], start?: object) => {
      const at = { contentBlockIndex: blocks++ };
      const parts = groups.map((group) => group.map((delta) => event('contentBlockDelta', { ...at, delta })));
      if (start) parts[0]!.unshift(event('contentBlockStart', { ...at, start }));
      parts.at(-1)!.push(event('contentBlockStop', at));
      chunks.push(...parts.map((events) => Buffer.concat(events)));
    };
    if (reasoning) {
      const { text, signature } = reasoning;
      signThinking(asMessages(body), memory, reasoning);
      addBlock([[{ reasoningContent: { text } }, ...(signature ? [{ reasoningContent: { signature } }] : [])]]);
    }
    if (texts.length > 0) addBlock(texts.map((text) => [{ text }]));
    for (const { id, name, pieces } of calls) {
      addBlock([pieces.map((input) => ({ toolUse: { input } }))], { toolUse: { toolUseId: id, name } });
    }

    const words = { stop: 'end_turn', calls: 'tool_use', length: 'max_tokens', 'content-filter': 'content_filtered' };
    const counts = usage && {
      inputTokens: usage.input,
      outputTokens: usage.output,
      cacheReadInputTokens: usage.cacheRead,
      cacheWriteInputTokens: usage.cacheWrite,
      totalTokens: usage.prompt + usage.output,
    };
    return {
      start: event('messageStart', { role: 'assistant' }),
      chunks,
      end: Buffer.concat([event('messageStop', { stopReason: finishIn(words) }), event('metadata', { usage: counts })]),
      failWith: ({ message }, kind) => awsMessage('exception', EXCEPTIONS[kind], { message }),
    };
  },
};
