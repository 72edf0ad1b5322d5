// What Claude refuses, whoever serves it. Bodies are in the form of Anthropic's Messages API.
import { thinkingFaults } from './claude-thinking.ts';
import type { Memory } from './dialect.ts';
import { COMMON_IMAGES, longestSide, sniff } from './media.ts';
import { COMBINATORS, malformedValue, oldTuple } from './schema.ts';
import { firstRepeated, isObject, MIB, partsOf } from './values.ts';

const LEGAL_ID = /^[a-zA-Z0-9_-]+$/;
const LEGAL_SERVER_ID = /^srvtoolu_[a-zA-Z0-9_]+$/;
const LEGAL_TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const LEGAL_KEY = /^[a-zA-Z0-9_.-]{1,64}$/;
const MAX_IMAGE_BASE64 = 5 * MIB;

const mismatch = (pattern: RegExp) => `String should match pattern '${pattern.source}'`;

// github.com/aaif-goose/goose/pull/7504
export const promptTooLong = ({ input, limit }: { input: number; limit: number }) =>
  `prompt is too long: ${input} tokens > ${limit} maximum`;

/** From getModelCapabilities in @ai-sdk/anthropic's anthropic-messages-language-model.ts. */
export const outputLimitOf = (modelId: string) => (/claude-\w+-4[-.]5/.test(modelId) ? 64_000 : 128_000);

export function* claudeFaults(body: any, memory: Memory): Generator<string> {
  const messages = body.messages.map(({ role, content }: any) => ({ role, blocks: partsOf(content) }));
  for (const block of partsOf(body.system)) yield* textFaults(block, 'system');
  yield* toolFaults(body);
  yield* pairingFaults(messages);
  for (const [at, { role, blocks }] of messages.entries()) {
    const isLast = at === messages.length - 1;
    // From memory.
    if (blocks.length === 0 && !(isLast && role === 'assistant')) {
      yield `messages.${at}: all messages must have non-empty content except for the optional final assistant message`;
    }
    for (const [index, block] of blocks.entries()) yield* blockFaults(block, `messages.${at}.content.${index}`, role);
    yield* searchFaults(blocks, `messages.${at}`, isLast, memory);
  }
  yield* prefillFaults(messages.at(-1), body.model);
  yield* thinkingFaults(body, memory);
}

function* toolFaults({ tools = [], tool_choice }: any) {
  for (const [at, { type = 'custom', name, input_schema: schema }] of tools.entries()) {
    if (type !== 'custom') continue;
    const path = `tools.${at}.custom`;
    // github.com/anthropics/claude-code/issues/40075
    if (COMBINATORS.some((key) => schema[key])) {
      yield `${path}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
    }
    // The root's type: github.com/dearlordylord/huly-mcp/issues/66. Keys: github.com/diegosouzapw/OmniRoute/issues/13552.
    // Their wording, and the rest, from memory.
    if (!schema.type) yield `${path}.input_schema.type: Field required`;
    if (schema.type !== 'object') yield `${path}.input_schema.type: Input should be 'object'`;
    if (Object.keys(schema.properties ?? {}).some((key) => !LEGAL_KEY.test(key))) {
      yield `${path}.input_schema.properties: Property keys should match pattern '${LEGAL_KEY.source}'`;
    }
    if (malformedValue(schema) !== undefined || oldTuple(schema)) {
      yield `${path}.input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12 (https://json-schema.org/draft/2020-12).`;
    }
    if (!LEGAL_TOOL_NAME.test(name)) yield `${path}.name: ${mismatch(LEGAL_TOOL_NAME)}`;
  }
  const names = tools.map(({ name }: any) => name);
  if (firstRepeated(names) !== undefined) yield 'tools: Tool names must be unique.';
  if (tool_choice?.type === 'tool' && !names.includes(tool_choice.name)) {
    yield `Tool '${tool_choice.name}' not found in provided tools`;
  }
}

// github.com/anthropics/claude-code/issues/2697 and 10834. That ids are unique in the whole request is from memory.
function* pairingFaults(messages: { blocks: any[] }[]) {
  const seen = new Set<string>();
  const open = new Set<string>();
  for (const [at, { blocks }] of [...messages, { blocks: [] }].entries()) {
    const firstOther = blocks.findIndex(({ type }) => type !== 'tool_result');
    const leading = firstOther < 0 ? blocks.length : firstOther;
    const unexpected = (index: number) =>
      `messages.${at}.content.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${blocks[index].tool_use_id}. Each \`tool_result\` block must have a corresponding \`tool_use\` block in the previous message.`;
    for (let index = 0; index < leading; index++) if (!open.delete(blocks[index].tool_use_id)) yield unexpected(index);
    if (open.size > 0) {
      yield `messages.${at - 1}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...open].join(', ')}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`;
    }
    for (let index = leading; index < blocks.length; index++) {
      const { type, id } = blocks[index];
      if (type === 'tool_result') yield unexpected(index);
      if (type !== 'tool_use') continue;
      if (seen.has(id)) yield `messages.${at}.content.${index}: \`tool_use\` ids must be unique`;
      for (const ids of [seen, open]) ids.add(id);
    }
  }
}

// github.com/NousResearch/hermes-agent/issues/55092. The rule on white space is from memory.
function* textFaults({ type, text }: any, where: string) {
  if (type !== 'text') return;
  if (text === '') yield `${where}: text content blocks must be non-empty`;
  if (text.trim() === '') yield `${where}: text content blocks must contain non-whitespace text`;
}

// From memory.
function* blockFaults(block: any, path: string, role: string): Generator<string> {
  yield* textFaults(block, 'messages');
  if (block.type === 'image' || block.type === 'document') {
    if (role !== 'user') yield `${path}: '${block.type}' blocks are not permitted within assistant turns.`;
    if (block.source.type === 'base64') yield* fileFaults(block, `${path}.${block.type}.source.base64`);
  }
  if (block.type === 'tool_use') {
    if (!LEGAL_ID.test(block.id)) yield `${path}.tool_use.id: ${mismatch(LEGAL_ID)}`;
    if (!block.name) yield `${path}.tool_use.name: String should have at least 1 character`;
    if (block.name.length > 200) yield `${path}.tool_use.name: String should have at most 200 characters`;
    if (!isObject(block.input)) yield `${path}.tool_use.input: Input should be a valid dictionary`;
  }
  if (block.type === 'tool_result') {
    if (block.is_error && !block.content?.length) {
      yield `${path}.tool_result: content cannot be empty if \`is_error\` is true`;
    }
    if (!Array.isArray(block.content)) return;
    for (const [at, inner] of block.content.entries()) {
      yield* blockFaults(inner, `${path}.tool_result.content.${at}`, role);
    }
  }
}

function* fileFaults({ type, source: { media_type, data } }: any, path: string) {
  if (type === 'document') {
    // From memory.
    if (media_type !== 'application/pdf') yield `${path}.media_type: Input should be 'application/pdf'`;
    if (sniff(data) !== media_type) yield `${path}.data: The PDF specified was not valid.`;
    return;
  }
  // github.com/anthropics/claude-code/issues/8184, 19631, 15746 and 4778. The empty image is from memory.
  if (!COMMON_IMAGES.includes(media_type)) {
    yield `${path}.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'`;
  }
  if (data === '') yield `${path}: image cannot be empty`;
  if (data.length > MAX_IMAGE_BASE64) {
    yield `${path}: image exceeds 5 MB maximum: ${data.length} bytes > ${MAX_IMAGE_BASE64} bytes`;
  }
  if (sniff(data) !== media_type) yield `${path}.data: Image does not match the provided media type ${media_type}`;
  if (longestSide(data) > 8000) {
    yield `${path}.data: At least one of the image dimensions exceed max allowed size: 8000 pixels`;
  }
}

/** A search that the provider ran goes back whole, in the assistant's message. Only a paused turn ends in one. */
function* searchFaults(blocks: any[], path: string, isLast: boolean, { signed }: Memory) {
  const open = new Set<string>();
  for (const [at, { type, id, name, tool_use_id, content }] of blocks.entries()) {
    if (type === 'server_tool_use') {
      // From memory.
      if (!LEGAL_SERVER_ID.test(id)) yield `${path}.content.${at}.server_tool_use.id: ${mismatch(LEGAL_SERVER_ID)}`;
      if (name === 'web_search') open.add(id);
    }
    if (type !== 'web_search_tool_result') continue;
    // github.com/anthropics/claude-code/issues/65726
    if (!open.delete(tool_use_id)) {
      yield `${path}.content.${at}: unexpected \`tool_use_id\` found in \`${type}\` blocks: ${tool_use_id}. Each \`${type}\` block must have a corresponding \`server_tool_use\` block before it.`;
    }
    // github.com/code-yeongyu/senpi/pull/150
    if (Array.isArray(content) && content.some((result) => !signed.has(result.encrypted_content))) {
      yield `${path}.content.${at}: Invalid \`encrypted_content\` in \`search_result\` block`;
    }
  }
  if (isLast) return;
  // From memory.
  for (const id of open) {
    yield `${path}: \`web_search\` tool use with id \`${id}\` was found without a corresponding \`web_search_tool_result\` block`;
  }
}

// The white space: @ai-sdk/amazon-bedrock's convert-to-bedrock-chat-messages.ts. The rest is from memory.
function* prefillFaults({ role, blocks }: { role: string; blocks: any[] }, modelId: string) {
  if (role !== 'assistant' || blocks.at(-1)?.type !== 'text') return;
  if (/claude-[a-z]+-(4[-.][6-9]|[5-9])/.test(modelId)) {
    yield 'This model does not support assistant message prefill. The conversation must end with a user message.';
  }
  if (/\s$/.test(blocks.at(-1).text)) yield 'messages: final assistant content cannot end with trailing whitespace';
}
