// `npm run simulate`: runs trees of consecutive seeds, and stops at the first that breaks a promise.
import { Command, InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { scenario } from './scenario.ts';
import { simulateTree } from './tree.ts';

const PROGRESS_EVERY = 10_000;

function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Expected a whole number from 1 to 999999999.');
  return Number(text);
}

const { count, seed, log } = new Command('npm run simulate --')
  .option('--count <trees>', 'how many trees to run', wholeNumber, 100_000)
  .option('--seed <seed>', 'the seed of the first tree; each further tree has the next', wholeNumber, 1)
  .option('--log', 'print every event of a failing tree, once it has been shrunk')
  .parse()
  .opts();

const tally: Record<string, number> = {};
const keepsPromises = fc.property(scenario, (drawn) => simulateTree(drawn, tally));

for (let done = 0; done < count; done++) {
  if (done > 0 && done % PROGRESS_EVERY === 0) console.error(`${done} trees passed`);
  const run = fc.check(keepsPromises, { seed: seed + done, numRuns: 1, unbiased: true });
  if (!run.failed) continue;
  const [smallest] = run.counterexample!;
  try {
    simulateTree(smallest, {}, log ? console.error : undefined);
  } catch (error) {
    console.error(error);
  }
  console.error(`Shrunk to ${JSON.stringify(smallest)}`);
  console.error(`Tree ${done + 1}, of seed ${seed + done}, failed. To replay it:`);
  console.error(`  npm run simulate -- --seed ${seed + done} --count 1 --log`);
  process.exitCode = 1;
  break;
}
if (!process.exitCode) console.log(JSON.stringify({ trees: count, seed, seen: tally }, null, 2));
