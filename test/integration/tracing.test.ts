import { inspect } from 'node:util';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { trace } from '@opentelemetry/api';
import { Resource } from '@opentelemetry/resources';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { Client } from '@temporalio/client';
import { OpenTelemetryPlugin } from '@temporalio/interceptors-opentelemetry';
import { agent, tool } from 'coppice';
import { Coppice } from 'coppice/client';
import { z } from 'zod';
import { harness, until } from '../support/harness.ts';
import { startProviderMock } from '../support/provider-mock.ts';

/** What the AI SDK needs, and how it names things. test/ai7 runs this file on version 7. */
const SDK = process.env.COPPICE_TEST_AI7_DIR
  ? {
      telemetry: { integrations: [new (await import('@ai-sdk/otel')).OpenTelemetry({ providerMetadata: true })] },
      spans: { model: /^invoke_agent /, request: /^step / },
      attributes: { agent: 'gen_ai.agent.name', prompt: 'gen_ai.input.messages' },
      firstChunk: [/^chat /, 'gen_ai.client.operation.time_to_first_chunk'] as const,
    }
  : {
      telemetry: {},
      spans: { model: /^ai\.streamText$/, request: /^ai\.streamText\.doStream$/ },
      attributes: { agent: 'ai.telemetry.functionId', prompt: 'ai.prompt' },
      firstChunk: [/^ai\.streamText\.doStream$/, 'ai.response.msToFirstChunk'] as const,
    };
const GATEWAY_TOKEN = 'open-sesame';
const exporter = new InMemorySpanExporter();
const spanProcessor = new SimpleSpanProcessor(exporter);
const resource = new Resource({ 'service.name': 'agents' });
const provider = new NodeTracerProvider({ resource, spanProcessors: [spanProcessor] });
const plugins = [new OpenTelemetryPlugin({ resource, spanProcessor })];
const tracer = trace.getTracer('test');

const refund = tool({
  inputSchema: z.object({}),
  needsApproval: true,
  execute: () => (tracer.startSpan('bank').end(), 'refunded'),
});
const billing = agent('billing', { does: 'refunds', tools: { refund } });
const support = agent('support', {
  does: 'triages',
  team: [billing],
  settings: { headers: { 'x-gateway': GATEWAY_TOKEN } },
});

let mock, h, coppice, script;

beforeAll(async () => {
  provider.register();
  mock = await startProviderMock('vllm', () => script.shift());
  h = await harness({
    agents: [support],
    model: mock.model,
    prices: { [mock.model.modelId]: { input: 100, output: 200 } },
    telemetry: SDK.telemetry,
    temporal: { plugins },
    keep: true,
  });
  coppice = new Coppice({ client: new Client({ connection: h.client.connection, plugins }), taskQueue: h.taskQueue });
});
beforeEach(() => exporter.reset());
afterAll(async () => {
  await h?.close();
  await mock.close();
  await provider.shutdown();
});

const named = (pattern: RegExp) => exporter.getFinishedSpans().filter(({ name }) => pattern.test(name));
const modelSpans = () => named(SDK.spans.model);

/** The workflows and activities that a span is inside, from the caller's span down. */
function pathOf(span) {
  const path = [];
  while (span) {
    if (/^(Run|request)/.test(span.name)) path.unshift(span.name);
    const { parentSpanId } = span;
    span = named(/./).find((each) => each.spanContext().spanId === parentSpanId);
  }
  return path.join(' > ');
}

test('the tree, its handles, model calls and tools are in the trace of the caller, across a suspension', async () => {
  const task = { name: 'task', input: { agent: 'billing', prompt: 'Refund it' } };
  script = [{ toolCalls: [task] }, { toolCalls: [{ name: 'refund' }] }, 'Refunded', 'Done'];
  const asked = await tracer.startActiveSpan('request', (span) =>
    coppice.run('support', 'Help').finally(() => span.end()),
  );
  expect(await coppice.tree(asked.tree).resume({ id: asked.pending.id, ok: true })).toMatchObject({ text: 'Done' });
  await until(() => named(/^RunWorkflow:agent(Tree|Handle)/).length === 3);

  const top = 'request > RunWorkflow:agentTree > RunWorkflow:agentHandle';
  const child = `${top} > RunWorkflow:agentHandle`;
  expect(modelSpans().map(pathOf)).toEqual([top, child, child, top].map((at) => `${at} > RunActivity:coppice.model`));
  expect(named(/^bank$/).map(pathOf)).toEqual([`${child} > RunActivity:coppice.tool`]);
  expect(modelSpans()[1].attributes).toMatchObject({
    [SDK.attributes.agent]: 'billing',
    [SDK.attributes.prompt]: expect.stringContaining('Refund it'),
  });
  expect(JSON.stringify(named(/./).map(({ attributes }) => attributes))).toContain(
    JSON.stringify('{"usd":0.002}').slice(1, -1),
  );
  const requests = named(SDK.spans.request);
  expect(requests.map(({ parentSpanId }) => parentSpanId)).toEqual(modelSpans().map((s) => s.spanContext().spanId));
  const [timed, attribute] = SDK.firstChunk;
  expect(named(timed).map(({ attributes }) => Number(attributes[attribute]) > 0)).toEqual([true, true, true, true]);
});

test('spans hold no header, nor a key that the provider quotes', async () => {
  script = [{ error: 'rate-limit', retryAfter: 0 }, { error: 'auth' }];
  expect(await coppice.run('support', 'Help')).toMatchObject({
    status: 'error',
    error: expect.stringContaining('401'),
  });
  expect(mock.requests.at(-1).headers['x-gateway']).toBe(GATEWAY_TOKEN);

  await until(() => named(/^RunWorkflow:agentTree/).length);
  const spans = named(/./).map(({ attributes, events, status }) => ({ attributes, events, status }));
  const text = inspect(spans, { depth: 5, maxArrayLength: null, maxStringLength: null });
  expect(text).toContain('HTTP 429');
  expect([mock.apiKey, GATEWAY_TOKEN].filter((secret) => text.includes(secret))).toEqual([]);
});
