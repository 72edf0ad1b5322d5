// Money is counted in whole billionths of a dollar, in which the price of one token is still exact.
const NANO = 1e9;

export const toNanoUsd = (usd: number): number => Math.round(usd * NANO);
export const toUsd = (nanoUsd: number): number => nanoUsd / NANO;

/** The dearest that one token can cost, in billionths of a dollar. */
export interface Rates {
  input: number;
  output: number;
  /** A fee for each call. */
  call?: number;
}

export function costAt({ input, output, call = 0 }: Rates, inputTokens: number, outputTokens: number): number {
  return Math.ceil(input * inputTokens + output * outputTokens + call);
}

/** Such as $12.30, $0.0412 or $0.000075: cents, or three significant digits of less than a dollar. */
export function formatUsd(usd: number): string {
  const decimals = usd > 0 && usd < 1 ? Math.min(9, 2 - Math.floor(Math.log10(usd))) : 2;
  return `$${usd.toFixed(decimals).replace(/(\.\d\d\d*?)0+$/, '$1')}`;
}
