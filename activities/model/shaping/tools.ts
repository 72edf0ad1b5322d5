// The tools as a model is offered them. With no `execute` and no validator, the SDK only passes a call on.
import { jsonSchema, type ToolSet } from 'ai';
import { jsonBytes } from '../../../workflows/protocol/text.ts';
import type { Target } from '../dialects.ts';
import { commonSchema, geminiSchema, plainSchema, type ShapedSchema } from './schemas.ts';

type Offered = ToolSet[string];

export interface Offer {
  name: string;
  bytes: number;
  /** Absent for a tool that only its provider can run, or describe. */
  asFunction?: (style: 'common' | 'gemini' | 'plain') => Offered;
  /** For a tool that a provider defines. */
  native?: { id: string; tool: Offered };
}

/** A provider's own tool brings its own instructions, of which Anthropic's for a computer are the longest. */
const NATIVE_TOOL_BYTES = 3000;

export function offerOf(name: string, given: object, json: object): Offer {
  const tool = given as Record<string, unknown>;
  const { type, id, args, supportsDeferredResults, isProviderExecuted } = tool;
  const { description, strict, inputExamples, providerOptions } = tool;
  const common = commonSchema(json);
  const described = ({ schema, isLossy }: ShapedSchema): Offered => {
    const whole = isLossy ? `The input must fit this JSON Schema: ${JSON.stringify(json)}` : undefined;
    const text = [description, whole].filter((part) => typeof part === 'string' && part.trim()).join('\n\n');
    // The description can also be a function, in version 7 of the SDK.
    return {
      description: text.toWellFormed() || (typeof description === 'function' ? description : undefined),
      inputSchema: jsonSchema(schema),
    } as Offered;
  };
  const extras = { strict: common.isLossy ? undefined : strict, inputExamples, providerOptions };
  const styles = {
    common: () => ({ ...described(common), ...extras }) as Offered,
    gemini: () => ({ ...described(geminiSchema(common)), ...extras }) as Offered,
    plain: () => described(plainSchema(common)),
  };
  const made: Partial<Record<keyof typeof styles, Offered>> = {};
  const asFunction: Offer['asFunction'] = (style) => (made[style] ??= styles[style]());
  const bytes = jsonBytes([name, description, json, inputExamples]) + (common.isLossy ? jsonBytes(json) : 0);
  if (type !== 'provider') return { name, bytes, asFunction };

  const native = { type, id, args, supportsDeferredResults, isProviderExecuted, inputSchema: jsonSchema(json) };
  return {
    name,
    bytes: bytes + NATIVE_TOOL_BYTES,
    native: { id: String(id), tool: native as Offered },
    ...(Boolean(tool.execute) && (json as { type?: unknown }).type !== 'string' && { asFunction }),
  };
}

/** A package drops another provider's tool, and Google's drops all the functions with it. */
function isDefinedBy({ model, dialect }: Target, { native, asFunction }: Offer): boolean {
  const owner = native?.id.split('.')[0];
  if (owner === undefined) return false;
  if (dialect.wire === 'unknown') return true;
  if (owner === 'openai') return dialect.wire === 'responses';
  if (owner === 'google') return dialect.wire === 'google';
  if (owner !== 'anthropic') return model.provider.includes(owner);
  // Bedrock runs none of Anthropic's tools itself.
  return dialect.wire === 'anthropic' || (dialect.wire === 'bedrock' && /claude/.test(model.modelId) && !!asFunction);
}

/** Gemini takes only a name that starts with a letter or an underscore. */
const offeredName = (name: string, { dialect }: Target): string =>
  dialect.wire === 'google' ? name.replace(/^(?=[\d-])/, '_') : name;

/** The name of the tool that a model means. */
export function realName(called: string, target: Target, offers: Offer[]): string {
  return offers.find(({ name }) => name !== called && offeredName(name, target) === called)?.name ?? called;
}

export function toolsFor(target: Target, offers: Offer[], isPlain: boolean, warnings: string[]): ToolSet {
  const style = isPlain ? 'plain' : target.dialect.wire === 'google' ? 'gemini' : 'common';
  const tools: ToolSet = {};
  for (const offer of offers) {
    const tool = isDefinedBy(target, offer) ? offer.native?.tool : offer.asFunction?.(style);
    if (tool) tools[offeredName(offer.name, target)] = tool;
    else warnings.push(`${target.name} was not offered the tool ${offer.name}, which only its own provider can run`);
  }
  return tools;
}
