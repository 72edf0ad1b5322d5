// `npm run simulate`: runs trees of consecutive seeds, and stops at the first that breaks a promise.
import { Command, InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { scenario } from './scenario.ts';
import { simulateTree } from './tree.ts';

const PROGRESS_EVERY = 10_000;
const SHRINK_MS = 20_000;
const ONE_TREE = { numRuns: 1, unbiased: true };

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
const keepsPromises = fc.property(scenario, (drawn) => void simulateTree(drawn, tally));

/** Prints the seed first, since shrinking can be slow, and throws what the smallest failing tree throws. */
function explain(failing: number): never {
  console.error(`Tree ${failing - seed + 1}, of seed ${failing}, failed. To replay it:`);
  console.error(`  npm run simulate -- --seed ${failing} --count 1 --log`);
  const options = { ...ONE_TREE, seed: failing, interruptAfterTimeLimit: SHRINK_MS };
  const [smallest] = fc.check(keepsPromises, options).counterexample!;
  console.error(`Shrunk to ${JSON.stringify(smallest)}`);
  simulateTree(smallest, {}, log ? console.error : undefined);
  throw new Error('The tree failed once and then passed, so something in it is not deterministic');
}

for (let done = 0; done < count; done++) {
  if (done > 0 && done % PROGRESS_EVERY === 0) console.error(`${done} trees passed`);
  if (fc.check(keepsPromises, { ...ONE_TREE, seed: seed + done, endOnFailure: true }).failed) explain(seed + done);
}
console.log(JSON.stringify({ trees: count, seed, seen: tally }, null, 2));
