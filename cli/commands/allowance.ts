// Shows an allowance. It reads the workers' store, and needs neither a server nor a worker.
import { readAllowance } from '../../client/operations/allowance.ts';
import type { CommonOptions } from '../context.ts';
import { EXIT, UsageError } from '../exit.ts';
import { allowanceText } from '../render.ts';
import { print } from '../screen.ts';
import { withStore } from '../store.ts';

export async function allowance(id: string, options: CommonOptions): Promise<number> {
  if (!id) throw new UsageError("The allowance's id is empty.");
  const usage = await withStore(options, (store) => readAllowance(store, id));
  print(options, usage, () => allowanceText(id, usage));
  return EXIT.done;
}
