// Commands that we tell the user to run. Each must work as printed.
import { existsSync } from 'node:fs';
import { basename, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ROOT, workflowIdOf } from '../workflows/protocol/names.ts';
import type { ExtensibleLimit, Request } from '../workflows/protocol/types.ts';
import { FLAG_OF } from './budget-flags.ts';
import type { Target } from './input.ts';
import { shellWord } from './text.ts';

function program(): string {
  if (existsSync('node_modules/.bin/coppice')) return 'npx coppice';
  const onPath = basename(process.argv[1] ?? '') === 'coppice' && !process.env.npm_command;
  return onPath ? 'coppice' : `node ${shellWord(relative('.', fileURLToPath(new URL('main.js', import.meta.url))))}`;
}

export function commandLine({ file }: { file?: string }, ...words: string[]): string {
  return [program(), ...[...words, ...(file ? ['--file', file] : [])].map(shellWord)].join(' ');
}

/** Other kinds of request want words from the person. */
export function isYesOrNo({ kind }: Request): boolean {
  return kind === 'approval' || kind === 'budget';
}

export function howToAnswer(options: { file?: string }, request: Request): string {
  const answer = (...flags: string[]): string => commandLine(options, 'answer', request.tree, request.id, ...flags);
  const accept = isYesOrNo(request)
    ? `To approve: ${answer('--yes')}`
    : `To answer:  ${answer('--text', 'your answer')}`;
  const limit = request.kind === 'budget' ? (request.data as { limit?: string } | undefined)?.limit : undefined;
  const extend = isExtensible(limit) ? `\nTo choose how much: ${extendLine(options, request, limit)}` : '';
  return `${accept}\nTo decline: ${answer('--no')}${extend}`;
}

const EXAMPLE_AMOUNT: Record<ExtensibleLimit, number> = {
  maxUsd: 1,
  maxTokens: 50_000,
  maxToolCalls: 20,
  maxWallMs: 600,
};

const isExtensible = (limit: string | undefined): limit is ExtensibleLimit => Object.hasOwn(FLAG_OF, limit ?? '');

function extendLine(options: { file?: string }, { tree, handle }: Target, limit: ExtensibleLimit): string {
  return commandLine(options, 'extend', workflowIdOf(tree, handle), FLAG_OF[limit], String(EXAMPLE_AMOUNT[limit]));
}

/** For a turn that a limit stopped or a wake that it refused, unless `extend` cannot raise that limit. */
export function howToExtend(
  options: { file?: string },
  { tree, handle, limit, error, turn }: Target & { limit?: string; error?: string; turn?: number },
  hasClosed = false,
): string | undefined {
  if (!isExtensible(limit)) return undefined;
  // A task that never started has no turn, and its tree lives on.
  if (handle === ROOT && turn !== 0) {
    return `A run ends when it is spent. With --when-spent suspend it waits for more: ${commandLine(options, 'extend', '--help')}`;
  }
  // The limit may be an ancestor's, whom only the error names.
  const owner = /\bof (root(?:\/[\w-]+\.\d+)*)/.exec(error ?? '')?.[1] ?? handle;
  if (hasClosed && owner === handle) return undefined;
  return `To allow more: ${extendLine(options, { tree, handle: owner }, limit)}`;
}
