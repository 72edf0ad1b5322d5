// A worker's agents, with their teams followed, and the tools that each offers its model.
import { asSchema, type FlexibleSchema, type Schema } from 'ai';
import type { AgentSpec } from '../workflows/protocol/messages.ts';
import { jsonBytes, messageOf } from '../workflows/protocol/text.ts';
import type { Agent, Model, PerCall } from './agent.ts';
import { type McpServerConfig, readMcpOption } from './mcp/config.ts';
import { modelNameOf, targetOf } from './model/dialects.ts';
import type { Prices } from './model/prices.ts';
import { outputReserveOf } from './model/shaping/settings.ts';
import { type Offer, offerOf } from './model/shaping/tools.ts';
import type { AnyTool, Tool } from './tool.ts';
import { BUILT_IN_TOOLS, type BuiltInTool } from './tools/built-ins.ts';
import { checkAgent, checkTeam } from './validate.ts';

/** Providers add a prompt of their own that explains tool use. */
const TOOL_PREAMBLE_BYTES = 600;
/** Room for instructions and tools that are computed, and for MCP tools. If they need more, the first call says so. */
const UNKNOWN_BYTES = 4096;

/** Tools by name, and how they are described to the model. */
export interface Toolbox {
  tools: Map<string, Tool & { schema: Schema<unknown> }>;
  offers: Offer[];
  bytes: number;
}

export interface Definition {
  agent: Agent;
  /** Its own or the worker's. */
  model: Model | PerCall<Model>;
  team: Agent[];
  /** These two hold only what does not depend on the call. */
  mcp: McpServerConfig[];
  toolbox: Toolbox;
  /** Those of the toolbox's tools that are Coppice's. */
  builtIns: Map<string, BuiltInTool>;
  output?: { schema: Schema<unknown>; instructions: string };
  spec: AgentSpec;
}

export async function toolboxOf(tools: Record<string, AnyTool>, base?: Toolbox): Promise<Toolbox> {
  const box: Toolbox = { tools: new Map(base?.tools), offers: [...(base?.offers ?? [])], bytes: base?.bytes ?? 0 };
  for (const [name, tool] of Object.entries(tools)) {
    const schema = asSchema((tool as Tool).inputSchema);
    const offer = offerOf(name, tool, await schema.jsonSchema);
    box.tools.set(name, { ...(tool as Tool), schema });
    box.offers.push(offer);
    box.bytes += offer.bytes + (box.bytes ? 0 : TOOL_PREAMBLE_BYTES);
  }
  return box;
}

async function outputOf(output: FlexibleSchema<unknown> | undefined): Promise<Definition['output']> {
  if (!output) return undefined;
  const schema = asSchema(output);
  const json = JSON.stringify(await schema.jsonSchema);
  return { schema, instructions: `Your final reply must be only a JSON value that fits this schema:\n${json}` };
}

const NO_MODEL = 'it has no model; give it or the worker one';

function withoutModel(): never {
  throw Object.assign(new Error(NO_MODEL), { isRetryable: false });
}

/** A worker that may be the one for a tool's `taskQueue` needs no model. */
function maySendTo(taskQueue: string | undefined, { tools = {} }: Agent): boolean {
  const queues = Object.values(tools).map((tool) => (tool as Tool).taskQueue);
  return queues.some((queue) => typeof queue === 'function' || (queue !== undefined && queue === taskQueue));
}

/** What the worker adds to every definition. */
interface Shared {
  model: Definition['model'] | undefined;
  heartbeatTimeoutMs: number;
  prices: Prices;
  taskQueue: string | undefined;
}

async function define(
  agent: Agent,
  team: Agent[],
  { model, heartbeatTimeoutMs, prices }: Shared,
  servesTools: boolean,
): Promise<Definition> {
  if (!agent.model && !model && !servesTools) throw new Error(NO_MODEL);
  const own = agent.model ?? model ?? withoutModel;
  const tools = typeof agent.tools === 'function' ? {} : { ...agent.tools };
  const builtIns: Definition['builtIns'] = new Map();
  for (const [name, builtIn] of Object.entries(BUILT_IN_TOOLS)) {
    const offered = builtIn.offer(agent, team);
    if (!offered) continue;
    tools[name] = offered;
    builtIns.set(name, builtIn);
  }
  const toolbox = await toolboxOf(tools);
  const mcp = agent.mcp && typeof agent.mcp !== 'function' ? readMcpOption(agent.mcp) : [];
  const hasOtherTools = mcp.length > 0 || typeof agent.mcp === 'function' || typeof agent.tools === 'function';
  const fixed = typeof own === 'function' ? undefined : own;
  const output = await outputOf(agent.output);
  const instructions = typeof agent.instructions === 'function' ? UNKNOWN_BYTES : jsonBytes(agent.instructions);
  const spec: AgentSpec = {
    name: agent.name,
    budget: agent.budget ?? {},
    hooks: (['onSpawn', 'onClose', 'onBudget', 'waitFor'] as const).filter((hook) => agent[hook]),
    model: fixed ? modelNameOf(fixed) : 'model',
    baseBytes: instructions + jsonBytes(output?.instructions) + toolbox.bytes + (hasOtherTools ? UNKNOWN_BYTES : 0),
    outputCap: outputReserveOf(agent.settings, fixed),
    rates: fixed && prices.tariffOf(targetOf(fixed), agent.settings)?.dearest(0),
    heartbeatTimeoutMs,
  };
  return { agent, model: own, team, mcp, toolbox, builtIns, output, spec };
}

export async function defineAll(agents: Agent[], shared: Shared): Promise<Map<string, Definition>> {
  const definitions = new Map<string, Definition>();
  const teams = new Map<Agent, Agent[]>();
  // A set visits what is added to it while it is walked.
  const found = new Set(agents);
  for (const agent of found) {
    const { name, ...options } = agent;
    checkAgent(name, options);
    if ([...teams.keys()].some((other) => other.name === name))
      throw new TypeError(`Two different agents are named "${name}"; give each its own name`);
    const team = typeof agent.team === 'function' ? agent.team() : (agent.team ?? []);
    checkTeam(name, team);
    teams.set(agent, team);
    for (const member of team) found.add(member);
  }
  const servesTools = [...found].some((agent) => maySendTo(shared.taskQueue, agent));
  for (const [agent, team] of teams) {
    try {
      definitions.set(agent.name, await define(agent, team, shared, servesTools));
    } catch (error) {
      throw new TypeError(`agent "${agent.name}": ${messageOf(error)}`, { cause: error });
    }
  }
  return definitions;
}
