import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { watch } from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { findDefinitions, noDefinitions } from '../definitions.ts';
import { EXIT, untilSignalled, UsageError } from '../exit.ts';
import { note } from '../screen.ts';
import type { CommonOptions } from '../context.ts';

const MAIN = fileURLToPath(new URL('../main.js', import.meta.url));
/** An editor saves a file in several steps. */
const DEBOUNCE_MS = 200;

/** `coppice worker` in a process of its own, which is replaced whenever the definitions are saved. */
export async function dev(named: string | undefined, options: CommonOptions): Promise<number> {
  const file = findDefinitions(named ?? options.file);
  if (!file) throw new UsageError(noDefinitions());
  const flags = [
    ...(options.taskQueue ? ['--task-queue', options.taskQueue] : []),
    ...(options.json ? ['--json'] : []),
  ];
  const signalled = untilSignalled().catch(() => 'leave');
  let onSave = (): void => undefined;
  // Editors replace the file, which would end a watch on the file itself.
  watch(dirname(file), (_event, name) => name === basename(file) && onSave());

  for (;;) {
    const saved = new Promise<void>((resolve) => (onSave = resolve));
    const worker = spawn(process.execPath, [MAIN, 'worker', file, ...flags], { stdio: 'inherit' });
    const ended = once(worker, 'exit') as Promise<[code: number | null]>;
    void ended.then(([code]) => code && !worker.killed && note(`The worker starts again when ${file} is saved.`));
    const event = await Promise.race([saved, signalled]);
    worker.kill();
    await ended;
    if ((await Promise.race([signalled, sleep(DEBOUNCE_MS, event)])) === 'leave') return EXIT.done;
    note(`${file} has changed.`);
  }
}
