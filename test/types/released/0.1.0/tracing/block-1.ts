import { openai } from '@ai-sdk/openai';
import { Resource } from '@opentelemetry/resources';
import { BatchSpanProcessor, ConsoleSpanExporter, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { Client } from '@temporalio/client';
import { OpenTelemetryPlugin } from '@temporalio/interceptors-opentelemetry';
import { agent } from 'coppice';
import { Coppice } from 'coppice/client';
import { createWorker } from 'coppice/worker';

const resource = new Resource({ 'service.name': 'agents' });
const spanProcessor = new BatchSpanProcessor(new ConsoleSpanExporter());
const provider = new NodeTracerProvider({ resource, spanProcessors: [spanProcessor] });
provider.register();
const plugins = [new OpenTelemetryPlugin({ resource, spanProcessor })];

const worker = await createWorker({
  agents: [agent('assistant', { does: 'helps', model: openai('gpt-5') })],
  connection: { address: 'localhost:7233' },
  telemetry: { recordInputs: false, recordOutputs: false },
  temporal: { plugins },
});

// With the plugin on the client too, a tree joins the trace of the code that starts it.
const coppice = new Coppice({ client: new Client({ plugins }) });
await worker.runUntil(() => coppice.run('assistant', 'Hello'));
await provider.shutdown();
