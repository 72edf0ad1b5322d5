// What the Converse API checks itself, and what it then hands to Claude.
import { outputLimitOf } from './claude.ts';
import { sizeOf } from './media.ts';
import { firstRepeated, isObject, MIB } from './values.ts';

const DOCUMENT_TYPES: Record<string, string> = { pdf: 'application/pdf', txt: 'text/plain', md: 'text/markdown' };

export function asMessages({ system, messages = [], toolConfig, inferenceConfig, additionalModelRequestFields }: any) {
  const [type, choice] = Object.entries<any>(toolConfig?.toolChoice ?? {})[0] ?? [];
  return {
    system: asBlocks(system),
    messages: messages.map(({ role, content }: any) => ({ role, content: asBlocks(content) })),
    tools: specsOf(toolConfig).map(({ inputSchema, ...spec }) => ({ ...spec, input_schema: inputSchema.json })),
    tool_choice: type ? { type, ...choice } : additionalModelRequestFields?.tool_choice,
    max_tokens: inferenceConfig?.maxTokens,
    thinking: additionalModelRequestFields?.thinking,
  };
}

const specsOf = (toolConfig: any): any[] => (toolConfig?.tools ?? []).flatMap(({ toolSpec }: any) => toolSpec ?? []);

function asBlocks(blocks: any[] = []): object[] {
  return blocks.flatMap(({ text, image, document, toolUse, toolResult, reasoningContent }): object | [] => {
    if (text !== undefined) return { type: 'text', text };
    if (toolUse) return { type: 'tool_use', id: toolUse.toolUseId, name: toolUse.name, input: toolUse.input };
    if (toolResult) {
      // No report shows a result of white space refused, so it passes. An empty one is refused below.
      const content = asBlocks(toolResult.content.filter(({ text }: any) => text?.trim() !== ''));
      return { type: 'tool_result', tool_use_id: toolResult.toolUseId, content };
    }
    if (reasoningContent) {
      const { text: thinking, signature } = reasoningContent.reasoningText ?? {};
      return { type: 'thinking', thinking, signature };
    }
    if (image) {
      const type = image.source.bytes === undefined ? 'url' : 'base64';
      return { type: 'image', source: { type, media_type: `image/${image.format}`, data: image.source.bytes } };
    }
    if (!document) return [];
    const { format, source } = document;
    const media_type = DOCUMENT_TYPES[format] ?? `text/${format}`;
    // Bedrock takes the text out of anything but a PDF.
    return { type: 'document', source: { type: format === 'pdf' ? 'base64' : 'file', media_type, data: source.bytes } };
  });
}

const violation = (path: string, constraint: string) =>
  `1 validation error detected: Value at '${path}' failed to satisfy constraint: Member must ${constraint}`;

function* nameFaults(value: string, path: string, pattern: string) {
  if (value.length > 64) yield violation(path, 'have length less than or equal to 64');
  if (!new RegExp(`^${pattern}$`).test(value)) yield violation(path, `satisfy regular expression pattern: ${pattern}`);
}

export function* converseFaults({ system = [], messages, toolConfig, inferenceConfig }: any, modelId: string) {
  // github.com/charmbracelet/crush/issues/946
  if (inferenceConfig?.maxTokens > outputLimitOf(modelId)) {
    yield `The maximum tokens you requested exceeds the model limit of ${outputLimitOf(modelId)}`;
  }
  // From memory, down to the next source.
  for (const [at, { text }] of system.entries()) {
    if (text === '') yield violation(`system.${at + 1}.member.text`, 'have length greater than or equal to 1');
  }
  for (const [at, { name, description, inputSchema }] of specsOf(toolConfig).entries()) {
    const path = `toolConfig.tools.${at + 1}.member.toolSpec`;
    yield* nameFaults(name, `${path}.name`, '[a-zA-Z0-9_-]+');
    if (description === '') yield violation(`${path}.description`, 'have length greater than or equal to 1');
    if (inputSchema.json.type !== 'object') {
      yield `The value at toolConfig.tools.${at}.toolSpec.inputSchema.json.type must be one of the following: object.`;
    }
  }
  if (messages[0].role !== 'user') {
    yield 'A conversation must start with a user message. Try again with a conversation that starts with a user message.';
  }
  for (const [at, message] of messages.entries()) {
    if (message.role === messages[at - 1]?.role) {
      yield 'A conversation must alternate between user and assistant roles. Make sure the conversation alternates between user and assistant roles and try again.';
    }
    yield* messageFaults(message, at);
  }

  const blocks = messages.flatMap(({ content }: any) => withResults(content));
  // github.com/vxcontrol/pentagi/pull/196
  if (!toolConfig && blocks.some(({ toolUse, toolResult }: any) => toolUse || toolResult)) {
    yield 'The toolConfig field must be defined when using toolUse and toolResult content blocks.';
  }
  const names = blocks.flatMap(({ document }: any) => document?.name ?? []);
  // github.com/vercel/ai/issues/20365. Underscores pass: github.com/vercel/ai/pull/20366.
  if (names.some((name: string) => !/^[\w ()[\]-]{1,200}$/.test(name) || name.includes('  '))) {
    yield "The document file name can only contain alphanumeric characters, whitespace characters, hyphens, parentheses, and square brackets. The name can't contain more than one consecutive whitespace character. Check that the file name conforms to these restrictions and retry your request.";
  }
  // github.com/maximhq/bifrost/issues/7003
  if (firstRepeated(names) !== undefined) {
    yield "Messages can't contain duplicate document names. Rename the document and retry your request.";
  }
  // github.com/aws-samples/generative-ai-use-cases/issues/1685. That it counts the whole request is from memory.
  if (names.length > 5) yield "You can't include more than 5 documents in a request.";
}

const withResults = (content: any[]) => content.flatMap((block) => [block, ...(block.toolResult?.content ?? [])]);

function* messageFaults({ content }: any, at: number) {
  // From memory.
  if (content.length === 0) {
    yield `The content field in the Message object at messages.${at} is empty. Add a ContentBlock object to the content field and try again.`;
  }
  for (const [index, { text, toolUse, toolResult }] of content.entries()) {
    const path = `messages.${at}.content.${index}`;
    const member = `messages.${at + 1}.member.content.${index + 1}.member.${toolUse ? 'toolUse' : 'toolResult'}`;
    // github.com/aws-samples/bedrock-engineer/issues/8
    if (text?.trim() === '') {
      yield `The text field in the ContentBlock object at ${path} is blank. Add text to the text field, and try again.`;
    }
    // github.com/NousResearch/hermes-agent/issues/55092
    if (toolResult?.content.some(({ text }: any) => text === '')) {
      yield 'messages: text content blocks must be non-empty';
    }
    // The id's pattern is as public code quotes the error. The name and the input are from memory.
    if (toolUse || toolResult) {
      yield* nameFaults((toolUse ?? toolResult).toolUseId, `${member}.toolUseId`, '[a-zA-Z0-9_.:-]+');
    }
    if (toolUse) yield* nameFaults(toolUse.name, `${member}.name`, '[a-zA-Z0-9_-]+');
    if (toolUse && !isObject(toolUse.input)) {
      yield `The format of the value at ${path}.toolUse.input is invalid. Provide a json object for the field and try again.`;
    }
  }

  // docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_Message.html, with wording from memory.
  // Its 3.75 MB for an image are Claude's 5 MB of base64.
  const blocks = withResults(content);
  if (blocks.filter(({ image }) => image).length > 20) yield "You can't include more than 20 images in a message.";
  if (blocks.some(({ document }) => sizeOf(document?.source.bytes ?? '') > 4.5 * MIB)) {
    yield 'The maximum document size is 4.5 MB. Reduce the size of your document and retry your request.';
  }
  if (content.some(({ document }: any) => document) && !content.some(({ text }: any) => text)) {
    yield 'A text block must be included when using documents. Add a text block and retry your request.';
  }
}
