// What a model's tokens cost: by the worker's `prices`, or else by the list that @pydantic/genai-prices carries.
import { isDeepStrictEqual } from 'node:util';
import { calcPrice, type ModelPrice, type PriceOptions } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import type { Rates } from '../../workflows/protocol/money.ts';
import type { ModelUsage } from '../../workflows/protocol/types.ts';
import type { Model, ModelSettings } from '../agent.ts';
import { addressOf, type Target } from './dialects.ts';

/** Dollars for a million tokens. */
export interface Price {
  input: number;
  /** Thinking is output. */
  output: number;
  /** These two default to `input`. */
  cacheRead?: number;
  cacheWrite?: number;
}

/** One model's prices, in billionths of a dollar. */
export interface Tariff {
  /** The most that a token can cost in a call of up to this size. */
  dearest(inputTokens: number): Rates;
  /** `searches` are those that the provider ran for the call. */
  costOf(counts: Partial<ModelUsage>, searches?: number): number;
}

/** The list has prices that start on a date or at a time of day. */
const LOOKUP_TTL_MS = 60_000;

/** A tier's price applies to the whole of a call whose input is over its start. */
function amountAt(price: ModelPrice[string], inputTokens: number): number | undefined {
  if (typeof price !== 'object') return price;
  const passed = price.tiers.filter(({ start }) => inputTokens > start);
  return passed.sort((a, b) => b.start - a.start)[0]?.price ?? price.base;
}

function tariffFrom(prices: ModelPrice, cachesForAnHour: boolean): Tariff {
  const ratesAt = (inputTokens: number): Record<keyof Price | 'call' | 'search', number> => {
    const first = (...keys: string[]): number =>
      keys.map((key) => amountAt(prices[key], inputTokens)).find((amount) => amount !== undefined) ?? 0;
    return {
      input: 1e3 * first('input_mtok'),
      cacheRead: 1e3 * first('cache_read_mtok', 'input_mtok'),
      cacheWrite: 1e3 * first(...(cachesForAnHour ? ['cache_write_1h_mtok'] : []), 'cache_write_mtok', 'input_mtok'),
      output: 1e3 * first('output_mtok'),
      call: 1e6 * first('requests_kcount'),
      search: 1e6 * first('web_searches_kcount'),
    };
  };
  return {
    dearest(inputTokens) {
      const { input, cacheRead, cacheWrite, output, call } = ratesAt(inputTokens);
      return { input: Math.max(input, cacheRead, cacheWrite), output, ...(call > 0 && { call }) };
    },
    costOf({ input = 0, cacheRead = 0, cacheWrite = 0, output = 0 }, searches = 0) {
      const rates = ratesAt(input + cacheRead + cacheWrite);
      const ofInput = input * rates.input + cacheRead * rates.cacheRead + cacheWrite * rates.cacheWrite;
      return Math.round(ofInput + output * rates.output + rates.call + searches * rates.search);
    },
  };
}

/** From the surest sign of who bills the call to the least sure. A gateway's id names the maker, as in `openai/gpt-5`. */
function lookupsOf(model: Model): [modelId: string, PriceOptions][] {
  const { provider, modelId } = model;
  const address = addressOf(model);
  const [, maker, ownId] = /^([^/]+)\/(.+)$/.exec(modelId) ?? [];
  const lookups: [string, PriceOptions][] = [];
  if (typeof address === 'string') lookups.push([modelId, { providerApiUrl: address }]);
  lookups.push([modelId, { providerId: provider }], [modelId, { providerId: provider.split('.')[0] }]);
  lookups.push(ownId ? [ownId, { providerId: maker }] : [modelId, {}]);
  return lookups;
}

function listedPrices(model: Model, serviceTier: string | undefined): ModelPrice | undefined {
  const priceContext = serviceTier ? { service_tier: serviceTier } : undefined;
  for (const [modelId, options] of lookupsOf(model)) {
    const found = calcPrice({}, modelId, { ...options, priceContext });
    if (found) return found.model_price;
  }
  return undefined;
}

/** The options of the model's own provider ask for faster replies, which cost up to six times as much. */
function asksForSpeed({ provider }: Model, providerOptions: NonNullable<ModelSettings['providerOptions']>): boolean {
  return Object.entries(providerOptions).some(
    ([key, options]) =>
      provider.replace('azure', 'azure.openai').includes(key) &&
      [options?.speed, options?.serviceTier].some((mode) => typeof mode === 'string' && /priority|fast/i.test(mode)),
  );
}

export class Prices {
  readonly #own: Map<string, Tariff>;
  readonly #listed = new LRUCache<string, { tariff?: Tariff }>({ max: 1000, ttl: LOOKUP_TTL_MS });

  constructor(given: Record<string, Price> = {}) {
    const own = Object.entries(given).map(([modelId, { input, output, cacheRead, cacheWrite }]) => {
      const prices = {
        input_mtok: input,
        output_mtok: output,
        cache_read_mtok: cacheRead,
        cache_write_mtok: cacheWrite,
      };
      return [modelId, tariffFrom(prices, false)] as const;
    });
    this.#own = new Map(own);
  }

  /** Undefined if the model has no price. */
  tariffOf({ model, maker }: Target, { providerOptions = {} }: ModelSettings = {}): Tariff | undefined {
    const own = this.#own.get(model.modelId);
    if (own) return own;
    const options = Object.values(providerOptions);
    const serviceTier = options.map((each) => each?.serviceTier).find((tier) => typeof tier === 'string');
    const cachesForAnHour = options.length > 0 && JSON.stringify(options).includes('"ttl":"1h"');
    const isDearer = asksForSpeed(model, providerOptions);
    const key = `${maker} ${cachesForAnHour} ${serviceTier} ${isDearer}`;
    let known = this.#listed.get(key);
    if (!known) {
      const prices = listedPrices(model, serviceTier);
      // For a mode that it does not know, the list gives the usual price.
      const isKnown = prices && !(isDearer && isDeepStrictEqual(prices, listedPrices(model, undefined)));
      this.#listed.set(key, (known = { tariff: isKnown ? tariffFrom(prices, cachesForAnHour) : undefined }));
    }
    return known.tariff;
  }
}

export function unpriced(model: string): string {
  const example = `prices: { ${JSON.stringify(model)}: { input: 3, output: 15 } }`;
  return `${model} has no price, so it cannot run under a limit in dollars; give the worker its dollars for a million tokens, as in ${example}`;
}
