// For the mocks' own test: a body that breaks each rule, with words from its refusal. They are sent raw, since the
// packages would mend many of them.
const file = (start: string, bytes = 30) => Buffer.from(start.padEnd(bytes, '.'), 'latin1').toString('base64');
export const PNG = file('\x89PNG');
const PDF = file('%PDF');
const JUNK = file('junk');
const TALL_PNG = file('\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\x40\0');

const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const object = (properties = {}, more = {}) => ({ type: 'object', properties, ...more });
const array = { type: 'array' };
const string = { type: 'string' };
const tuple = object({ a: { type: 'array', items: [string] } });
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

function claude() {
  const text = (text = 'hi') => ({ type: 'text', text });
  const says = (...messages) => ({ max_tokens: 2000, messages: [user(text()), ...messages] });
  const use = (more = {}) => ({ type: 'tool_use', id: 'a', name: 'add', input: {}, ...more });
  const result = (more = {}) => ({ type: 'tool_result', tool_use_id: 'a', content: '1', ...more });
  const loop = (call: any = {}, more = {}) =>
    says(assistant(use(call)), user(result({ tool_use_id: call.id ?? 'a', ...more })));
  const offers = (input_schema, ...names) => ({
    ...says(),
    tools: (names.length > 0 ? names : ['add']).map((name) => ({ name, input_schema })),
  });
  const media = (data, media_type = 'image/png', type = 'image') => ({
    type,
    source: { type: 'base64', media_type, data },
  });
  const budget = (budget_tokens) => ({ thinking: { type: 'enabled', budget_tokens } });
  const thought = { type: 'thinking', thinking: 'hm', signature: 'forged' };
  const search = { type: 'server_tool_use', id: 'srvtoolu_a', name: 'web_search', input: {} };
  const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_a', content: [{ encrypted_content: 'x' }] };
  return {
    'at least one message': { messages: [] },
    surrogate: says(user(text('\ud83d'))),
    'greater than or equal to 1': { ...says(), max_tokens: 0 },
    '64001 > 64000': { ...says(), max_tokens: 64_001 },
    'system: text content blocks': { ...says(), system: [text('')] },
    'non-whitespace': says(user(text(' '))),
    'non-empty content': says(assistant(), user(text())),
    'trailing whitespace': says(assistant(text('So '))),
    prefill: { ...says(assistant(text())), model: 'claude-sonnet-5-5' },
    'without `tool_result`': says(assistant(use()), user(text(), result())),
    'unexpected `tool_use_id` found in `tool_result`': says(user(result())),
    'ids must be unique': says(assistant(use()), user(result()), assistant(use()), user(result())),
    'tool_use.id': loop({ id: 'functions.add:0' }),
    'at least 1 character': loop({ name: '' }),
    'at most 200': loop({ name: 'x'.repeat(201) }),
    dictionary: loop({ input: [1] }),
    is_error: loop({}, { is_error: true, content: '' }),
    'must be non-empty': loop({}, { content: [text('')] }),
    'at the top level': offers(object({}, { anyOf: [object()] })),
    'type: Field required': offers({}),
    "should be 'object'": offers(string),
    'Property keys': offers(object({ 'a b': string })),
    'JSON schema is invalid': offers(object({ a: { type: 'int' } })),
    'draft 2020-12': offers(tuple),
    'custom.name': offers(object(), 'a.b'),
    'names must be unique': offers(object(), 'a', 'a'),
    'not found in provided tools': { ...offers(object()), tool_choice: { type: 'tool', name: 'gone' } },
    "should be 'image/jpeg'": says(user(media(PNG, 'image/bmp'))),
    'image cannot be empty': says(user(media(''))),
    'exceeds 5 MB': says(user(media(file('\x89PNG', 4_000_000)))),
    'provided media type': loop({}, { content: [media(PNG, 'image/jpeg')] }),
    '8000 pixels': says(user(media(TALL_PNG))),
    'within assistant turns': says(assistant(media(PNG))),
    "should be 'application/pdf'": says(user(media(JUNK, 'application/zip', 'document'))),
    'PDF specified': says(user(media(JUNK, 'application/pdf', 'document'))),
    'Invalid `signature`': says(assistant(thought, text()), user(text())),
    'final block': says(assistant(thought), user(text())),
    'equal to 1024': { ...says(), ...budget(1000) },
    'greater than `thinking': { ...says(), ...budget(2000) },
    'forces tool use': { ...offers(object()), ...budget(1024), tool_choice: { type: 'any' } },
    'but found `tool_use`': { ...loop(), ...budget(1024) },
    'server_tool_use.id': says(assistant({ ...search, id: 'ws_a' })),
    'without a corresponding `web_search': says(assistant(search), user(text())),
    'corresponding `server_tool_use`': says(assistant(found)),
    encrypted_content: says(assistant(search, found)),
  };
}

function bedrock() {
  const hi = { text: 'hi' };
  const says = (...content) => ({ messages: [user(...content)] });
  const tools = (spec = {}) => ({
    toolConfig: { tools: [{ toolSpec: { name: 'add', inputSchema: { json: object() }, ...spec } }] },
  });
  const loop = ({ toolUseId = 'a', name = 'add', input = {} as unknown, text = '1' } = {}) => ({
    ...tools(),
    messages: [
      user(hi),
      assistant({ toolUse: { toolUseId, name, input } }),
      user({ toolResult: { toolUseId, content: [{ text }] } }),
    ],
  });
  const document = (name, bytes = PDF) => ({ document: { name, format: 'pdf', source: { bytes } } });
  const image = (bytes) => ({ image: { format: 'png', source: { bytes } } });
  return {
    'model limit of 64000': { ...says(hi), inferenceConfig: { maxTokens: 64_001 } },
    'system.1': { ...says(hi), system: [{ text: '' }] },
    'toolSpec.name': { ...says(hi), ...tools({ name: 'x'.repeat(65) }) },
    'toolSpec.description': { ...says(hi), ...tools({ description: '' }) },
    'json.type': { ...says(hi), ...tools({ inputSchema: { json: {} } }) },
    'at the top level': { ...says(hi), ...tools({ inputSchema: { json: object({}, { oneOf: [] }) } }) },
    'start with a user': { messages: [assistant(hi), user(hi)] },
    alternate: { messages: [user(hi), user(hi)] },
    'is empty': says(),
    'is blank': says({ text: ' ' }),
    'must be non-empty': loop({ text: '' }),
    'toolConfig field': { ...loop(), toolConfig: undefined },
    '[a-zA-Z0-9_.:-]+': loop({ toolUseId: 'a b' }),
    'less than or equal to 64': loop({ toolUseId: 'x'.repeat(65) }),
    'errors: messages.1.content.0.tool_use.id': loop({ toolUseId: 'functions.add:0' }),
    'toolUse.name': loop({ name: 'a.b' }),
    'json object': loop({ input: 1 }),
    'file name': says(hi, document("John's report")),
    'duplicate document': says(hi, document('a'), document('a')),
    '5 documents': says(hi, ...times(6, (at) => document(`d${at}`))),
    '4.5 MB': says(hi, document('a', file('%PDF', 4_800_000))),
    'text block must be included': says(document('a')),
    '20 images': says(...times(21, () => image(PNG))),
    'provided media type': says(image(JUNK)),
  };
}

function google() {
  const turn = (role, ...parts) => ({ role, parts });
  const hi = turn('user', { text: 'hi' });
  const says = (...contents) => ({ contents: [hi, ...contents] });
  const call = (more = {}, thoughtSignature = 'skip_thought_signature_validator') =>
    turn('model', { functionCall: { name: 'add', args: {}, ...more }, thoughtSignature });
  const result = (more = {}) => turn('user', { functionResponse: { name: 'add', response: {}, ...more } });
  const declares = (...functionDeclarations) => ({ ...says(), tools: [{ functionDeclarations }] });
  const takes = (a) => declares({ name: 'add', parameters: object({ a }) });
  const media = (mimeType, data) => ({ inlineData: { mimeType, data } });
  return {
    'Duplicate function': declares({ name: 'a' }, { name: 'a' }),
    'Invalid function name': declares({ name: '1a' }),
    'of type OBJECT': declares({ name: 'a', parameters: { anyOf: [object()] } }),
    'parameters.properties[a].items: missing field': takes(array),
    'alongside any_of': takes({ anyOf: [array, string], items: string }),
    'Type.ARRAY': takes({ ...string, items: string }),
    'cannot start list': takes(tuple),
    'properties: only allowed': takes({ properties: { b: string } }),
    'required: only allowed': takes({ required: ['b'] }),
    'property is not defined': takes(object({}, { required: ['b'] })),
    'cannot be empty': takes({ ...string, enum: [''] }),
    'parts must not be empty': says(turn('model'), hi),
    'required oneof': says(turn('user', { text: '' })),
    'Name cannot be empty': says(call({ name: '' }), result()),
    Struct: says(call({ args: [1] }), result()),
    'MIME type: image/gif': says(turn('user', media('image/gif', PNG))),
    'MIME type: audio/wav': says(call(), result({ parts: [media('audio/wav', JUNK)] })),
    'process input image': says(turn('user', media('image/png', JUNK))),
    'no pages': says(turn('user', media('application/pdf', JUNK))),
    'empty inlineData': says(turn('user', media('text/plain', ''))),
    'call turn comes immediately': says(turn('model', { text: 'So' }), call(), result()),
    'number of function response': says(call(), hi),
    'response turn comes immediately': says(result()),
    'ending with a model turn': says(turn('model', { text: 'So' })),
    Corrupted: says(call({}, 'forged'), result()),
    'call is missing a thought_signature': says(call({}, ''), result()),
    'Image part is missing': { ...says(turn('model', media('image/png', PNG)), hi), model: 'gemini-3-pro-image' },
  };
}

function responses() {
  const hi = user({ type: 'input_text', text: 'hi' });
  const says = (...input) => ({ input: [hi, ...input] });
  const call = (more = {}) => ({ type: 'function_call', call_id: 'a', name: 'add', arguments: '{}', ...more });
  const output = (output: unknown = '1') => ({ type: 'function_call_output', call_id: 'a', output });
  const said = (id) => ({ ...assistant({ type: 'output_text', text: 'So' }), id });
  const reasoning = (more) => ({ type: 'reasoning', id: 'rs_a', summary: [], ...more });
  return {
    '>= 16': { ...says(), max_output_tokens: 15 },
    'array schema': { ...says(), tools: [{ type: 'function', name: 'add', parameters: object({ a: array }) }] },
    'maximum length 64': says(call({ call_id: 'x'.repeat(65) })),
    "'input[1].name'": says(call({ name: 'a.b' }), output()),
    'No tool output': says(call()),
    'No tool call': says(output()),
    "begins with 'msg'": says(said('0')),
    'Duplicate item': says(said('msg_a'), said('msg_a')),
    "'msg_a' not found.": says({ type: 'item_reference', id: 'msg_a' }),
    'when `store` is set to false': { ...says(reasoning({}), said('msg_a')), store: false },
    'could not be verified': says(reasoning({ encrypted_content: 'forged' }), said('msg_a')),
    'unsupported image': says(call(), output([{ type: 'input_image', image_url: `data:image/png;base64,${JUNK}` }])),
    'unsupported MIME type': says(user({ type: 'input_file', file_data: `data:text/csv;base64,${JUNK}` })),
  };
}

function chatCompletions() {
  const hi = { role: 'user', content: 'hi' };
  const says = (...messages) => ({ messages: [hi, ...messages] });
  const ID = 'abcdefghi';
  const call = ({ id = ID, name = 'add', input = '{}' } = {}) => ({ id, function: { name, arguments: input } });
  const calls = (...tool_calls) => ({ role: 'assistant', content: null, tool_calls });
  const result = (tool_call_id = ID, content: unknown = '1') => ({ role: 'tool', tool_call_id, content });
  const loop = (more: any = {}) => says(calls(call(more)), result(more.id));
  const twice = says(calls(call(), call()), result(), result());
  const offers = (parameters, more = {}) => ({
    ...says(),
    tools: [{ function: { name: 'add', parameters, ...more } }],
  });
  const strict = (schema) => offers(schema, { strict: true });
  const image = (data, type = 'image/png') => ({
    type: 'image_url',
    image_url: { url: `data:${type};base64,${data}` },
  });
  const pdf = (data) => ({ type: 'file', file: { file_data: `data:application/pdf;base64,${data}` } });
  const nothing = says({ role: 'assistant', content: null }, hi);
  return {
    'openai-chat': {
      'max_tokens is too large': { ...says(), max_completion_tokens: 128_001 },
      "'tools': empty array": { ...says(), tools: [] },
      'array too long': { ...says(), tools: times(129, () => offers(object()).tools[0]) },
      "'tool_choice' is only allowed": { ...says(), tool_choice: 'none' },
      'does not match pattern': offers(object(), { name: 'a.b' }),
      'got \'type: "None"\'': offers({}),
      'at the top level': offers(object({}, { anyOf: [] })),
      'missing properties': offers({ type: 'object' }),
      "is not of type 'object', 'boolean'": offers(tuple),
      'not valid under': offers(object({ a: { required: true } })),
      "('properties', 'a'), array schema missing items": offers(object({ a: array })),
      "'additionalProperties' is required": strict(object()),
      "Missing 'a'": strict(object({ a: string }, { additionalProperties: false })),
      'is not permitted': strict(object({ a: { oneOf: [] } }, { additionalProperties: false, required: ['a'] })),
      'got null': nothing,
      "content': empty array": says(user()),
      "tool_calls': empty array": says(calls()),
      'maximum length 40': loop({ id: 'x'.repeat(41) }),
      'empty string': loop({ id: '' }),
      Duplicate: twice,
      'must be a response': says(result()),
      'must be followed': says(calls(call()), hi),
      "only allowed for messages with role 'user'": says(calls(call()), result(ID, [image(PNG)])),
      'unsupported image': says(user(image(PNG, 'image/bmp'))),
      corrupted: says(user(pdf(JUNK))),
    },
    vllm: {
      'at least 1': { ...says(), max_tokens: 0 },
      'empty array': { ...says(), tools: [] },
      '`tools` must be set': { ...says(), tool_choice: 'auto' },
      'Unknown part type': says(user(pdf(PDF))),
      'cannot identify': says(user(image(JUNK))),
      mapping: loop({ input: '[1]' }),
      'functions.add:<index>': { ...loop({ id: 'functions_add_0' }), model: 'moonshotai/Kimi-K2-Instruct' },
      'no previous assistant': says(result()),
      'without a result': says(calls(call())),
      alternate: { ...says(hi), model: 'google/gemma-3-27b-it' },
    },
    ollama: {
      'invalid message format': says(user(pdf(PDF))),
      'invalid image input': says(user(image(PNG, 'image/gif'))),
      'unknown format': says(user(image(JUNK))),
      '<nil>': nothing,
      'invalid tool call arguments': loop({ input: '"a"' }),
      'cannot unmarshal': offers(object({ a: true })),
    },
    mistral: {
      'must start with': { messages: [{ role: 'assistant', content: 'So', prefix: true }] },
      'Expected last role': says({ role: 'assistant', content: 'So' }),
      "'user' after role 'tool'": says(calls(call()), result(), hi),
      "'tool' after role 'user'": says(result()),
      'Not the same number': says(calls(call()), hi),
      'Unexpected tool call id': says(calls(call()), result('123456789')),
      'either content or tool_calls': nothing,
      'Duplicate tool call id': twice,
      'length of 9': loop({ id: 'call_0' }),
      'Function name was a.b': loop({ name: 'a.b' }),
      'Invalid tool schema': offers(object({ a: { type: 'int' } })),
      'Reasoning input': { ...says(assistant({ type: 'thinking', thinking: [] }), hi), model: 'mistral-large-latest' },
      'allowed of 8': says(user(...times(9, () => image(PNG)))),
      'valid image': says(user(image(JUNK))),
    },
    openrouter: {
      'tool_use.id': loop({ id: 'functions.add:0' }),
      'at the top level': offers(object({}, { anyOf: [] })),
      'provided media type': says(calls(call()), result(ID, [image(JUNK)])),
      'Invalid `signature`': says({ ...calls(call()), reasoning_details: [{ text: 'hm', signature: 'x' }] }, result()),
      'but found `tool_use`': { ...loop(), reasoning: { max_tokens: 2000 } },
    },
  };
}

/** By dialect, and then by the words. */
export const REFUSED_BODIES: Record<string, Record<string, any>> = {
  anthropic: claude(),
  bedrock: bedrock(),
  google: google(),
  'openai-responses': responses(),
  ...chatCompletions(),
};
