// Commands that we tell the user to run. Each must work as printed.
import { existsSync } from 'node:fs';
import { basename, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Request } from '../workflows/protocol/types.ts';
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
  return `${accept}\nTo decline: ${answer('--no')}`;
}
