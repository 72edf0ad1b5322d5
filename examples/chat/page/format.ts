import type { ChatMessage } from 'coppice/browser';

export const textOf = ({ parts }: ChatMessage): string =>
  parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');

export function spendText(tokens: number, usd: number | undefined): string {
  return `${usd === undefined ? '' : `$${usd.toFixed(4)} · `}${tokens.toLocaleString('en-US')} tokens`;
}
