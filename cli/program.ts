// The command line. Each command's code loads when it is called, so that --help and init are quick.
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { messageOf } from '../workflows/protocol/text.ts';
import { budgetFlags, limitFlags } from './budget-flags.ts';
import { EXIT, Leaving, UsageError } from './exit.ts';
import { dateArgument, jsonArgument, secondsArgument, turnArgument } from './input.ts';
import { captureConsole, draw, note, paint, print } from './screen.ts';
import { safe } from './text.ts';

const FOOTER = `
An <id> is a tree's id, such as ticket-17, or a handle's, such as ticket-17/support.1.
Without TEMPORAL_ADDRESS, commands use a Temporal server in .coppice/ and start it as needed.
If no worker is running, a command runs one of its own from agents.ts.

Exit codes:
  0 done   1 error or refused   2 bad usage   3 pending   4 incomplete
  5 interrupted   6 closed   7 timeout   130 Ctrl-C   143 SIGTERM

Examples:
  coppice init
  coppice run assistant "What is a coppice?"
  coppice chat assistant
  git diff | coppice run assistant --json --max-tokens 50000
  coppice tree ticket-17 --watch`;

const verbs = (): Promise<typeof import('./commands/verbs.ts')> => import('./commands/verbs.ts');
const commissions = (): Promise<typeof import('./commands/commissions.ts')> => import('./commands/commissions.ts');
const views = (): Promise<typeof import('./commands/views.ts')> => import('./commands/views.ts');
const serve = (): Promise<typeof import('./commands/serve.ts')> => import('./commands/serve.ts');

/** Takes the command's arguments and then its options, and gives the exit code. */
type Handler = (...args: never[]) => Promise<number>;

function describe(finish: (code: number) => void): Command {
  const { version } = createRequire(import.meta.url)('coppice/package.json') as { version: string };
  const program = new Command('coppice')
    .description('Run and inspect durable trees of LLM agents.')
    .version(version)
    .option('--json', 'print the result as JSON; progress goes to standard error')
    .option('-f, --file <path>', 'the definitions (default: agents.ts)')
    .option('--task-queue <name>', "for new trees and workers (default: the definitions', else coppice)")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(safe(text)) })
    .showHelpAfterError('(add --help for usage)')
    .addHelpText('after', FOOTER)
    .exitOverride();

  const add = (usage: string, summary: string, load: () => Promise<Handler>, flags: Option[] = []): Command => {
    const command = program.command(usage).description(summary);
    for (const flag of flags) command.addOption(flag);
    return command.action(async () => {
      const args = [...(command.processedArgs as unknown[]), command.optsWithGlobals()];
      finish(await (await load())(...(args as never[])));
    });
  };
  const budget = budgetFlags();
  const context = new Option('--context <json>', 'for tools and hooks; the model does not see it').argParser(
    jsonArgument,
  );
  const id = new Option('--id <id>', "the tree's id; a live tree with this id is joined");
  const key = new Option('--key <key>', 'a repeat with the same key does nothing');
  const detach = new Option('--detach', 'do not wait for the result');

  program.commandsGroup('Get going:').helpCommand(true);
  add('init', 'write an agents.ts that works', async () => (await import('./commands/init.ts')).init);
  add(
    'run <agent> [prompt]',
    'run an agent; without a prompt, read standard input',
    async () => (await verbs()).run,
    budget,
  )
    .addOption(id)
    .option('--again', 'if the tree with this id has ended, run anew instead of printing its result')
    .addOption(context);
  add(
    'chat <agent>',
    'talk to an agent; piped input is a prompt a line',
    async () => (await import('./commands/chat.ts')).chat,
    budget,
  )
    .option('--id <id>', 'the conversation to join or make (default: a new one)')
    .addOption(context);
  add(
    'dev [file]',
    'run a worker that restarts when the file is saved',
    async () => (await import('./commands/dev.ts')).dev,
  );
  add('worker [file]', 'run a worker', async () => (await serve()).worker);
  add('stop', "stop this folder's embedded Temporal server", async () => (await serve()).stop);

  program.commandsGroup('Look:');
  add('list', 'list the trees', async () => (await views()).list);
  add('tree <id>', 'show a tree with states and spend', async () => (await views()).tree).option(
    '-w, --watch',
    'keep showing it until it closes',
  );
  add('show <id>', "show a handle's snapshot", async () => (await views()).show);
  add('transcript <id>', "print a handle's conversation", async () => (await views()).transcript).option(
    '--ids',
    "show each message's id, for wake --before",
  );
  add(
    'events [id]',
    'print the events of a handle, a tree or all trees; needs only the store',
    async () => (await import('./commands/events.ts')).events,
  )
    .option('--after <cursor>', 'start after the event with this cursor, or "now"')
    .option('--follow', 'keep waiting for more');
  add('trace <id>', "print a tree's recent transitions", async () => (await views()).trace);
  add('requests <id>', 'list the open requests at or below a handle', async () => (await views()).requests);
  add(
    'allowance <name>',
    'show what an allowance has used; needs only the store',
    async () => (await import('./commands/allowance.ts')).allowance,
  );

  program.commandsGroup('Drive:');
  add('answer <id> <request>', 'answer a request, and wait for the result', async () => (await verbs()).answer)
    .option('--yes', 'approve')
    .addOption(new Option('--no', 'decline').conflicts(['yes', 'text', 'data', 'input', 'always']))
    .addOption(new Option('--text <text>', 'accept, with this text as the data').conflicts('data'))
    .option('--data <json>', 'accept, with this data', jsonArgument)
    .option('--input <json>', "approve, with this input in place of the call's", jsonArgument)
    .option('--always', "approve, and also this tool's later calls in this tree")
    .option('--reason <text>', 'why; the model is told when you decline')
    .option('--by <name>', 'who answers (default: your user name)')
    .addOption(detach)
    .addOption(key);
  add('start', 'start an empty tree, and print its id', async () => (await verbs()).start, budget)
    .addOption(id)
    .addOption(context);
  add('spawn <id> <agent>', 'add a child, and print its id', async () => (await verbs()).spawn, budget)
    .addOption(context)
    .addOption(key);
  add('post <id> [text]', 'add to an inbox; without a text, read standard input', async () => (await verbs()).post)
    .option('--from <sender>', 'who it is from')
    .option('--channel <name>', 'where it came from')
    .addOption(key);
  add('wake <id> [prompt]', 'start a turn, and wait for it; - reads standard input', async () => (await verbs()).wake)
    .addOption(context)
    .addOption(
      new Option('--if-busy <action>', 'what to do if it has a turn (default: queue)').choices([
        'queue',
        'steer',
        'interrupt',
        'refuse',
      ]),
    )
    .option('--before <message>', 'go on from just before the message with this id; see transcript --ids')
    .option('--at <date>', 'wake it then, as in 2030-01-31T09:00:00Z, and do not wait', dateArgument)
    .addOption(detach)
    .addOption(key);
  add(
    'task <id> <agent> [prompt]',
    'run one turn in a new child, and wait for it',
    async () => (await commissions()).task,
    budget,
  )
    .option('--name <name>', 'a repeat with the same agent and prompt joins it, or prints its result if it was done')
    .addOption(context)
    .addOption(key);
  add('ask <id> [prompt]', 'open a request on a tree, and wait for its answer', async () => (await commissions()).ask)
    .option('--name <name>', 'a repeat with the same question joins it, or prints its answer')
    .option('--kind <kind>', 'any but approval is answered in words (default: approval)')
    .option('--url <url>', 'a link to show with it')
    .option('--data <json>', 'data to show with it', jsonArgument)
    .option('--timeout <seconds>', 'the request expires after this long, which declines it', secondsArgument)
    .addOption(key);
  add('wait <id>', 'wait for the result of a handle or a run', async () => (await verbs()).wait)
    .option('--turn <number>', 'the turn to wait for', turnArgument)
    .option('--timeout <seconds>', 'stop waiting after this long; the turn goes on', secondsArgument);
  add(
    'extend <id>',
    "add to a tree's or a handle's limits",
    async () => (await verbs()).extend,
    limitFlags((what) => `${what} to add`),
  ).addOption(key);
  add('interrupt <id>', "abort a handle's turn", async () => (await verbs()).interrupt)
    .option('--all', 'also end background work, tasks and all turns below, and drop the wakes that are set')
    .addOption(key);
  add('close <id>', 'close a handle or tree, and all below it', async () => (await verbs()).close)
    .option('--force', 'give running turns no time to finish')
    .addOption(key);
  add('delete <id>', 'close a tree, and erase its history and conversations', async () => (await verbs()).erase);
  return program;
}

/** Runs one command, and gives its exit code. */
export async function coppice(args: string[]): Promise<number> {
  let code: number = EXIT.done;
  const program = describe((given) => (code = given));
  captureConsole();
  // A reader such as `head` may leave early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') note(`error: ${error.message}`);
    process.exit(error.code === 'EPIPE' ? code : EXIT.error);
  });
  try {
    await program.parseAsync(args, { from: 'user' });
    return code;
  } catch (error) {
    draw([]);
    if (error instanceof Leaving) return error.exitCode;
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.done;
    const message = messageOf(error);
    print(program.opts(), { ok: false, error: message }, () => '');
    if (error instanceof CommanderError) return EXIT.usage;
    note(`${paint('red', 'error')}: ${safe(message)}`);
    if (process.env.COPPICE_DEBUG) console.error(error);
    return error instanceof UsageError ? EXIT.usage : EXIT.error;
  }
}
