// The verbs `task` and `ask`, from a script and as raw signals.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { type Client, defaultPayloadConverter } from '@temporalio/client';
import { Coppice, type StartOptions, type Tree } from 'coppice/client';
import { z } from 'zod';
import { LIMITS, WINDOWS } from '../../workflows/protocol/limits.ts';
import { call, never, scripted, times, toolOf } from '../support/agents.ts';
import { gate, harness, until } from '../support/harness.ts';
import { continueAsNew, runsOf } from '../support/histories.ts';
import { CONTINUE_OFTEN, startTemporal } from '../support/servers.ts';

/** `echo` says its prompt, after `open()` if that starts with "held". It fails on "flaky" the first time. */
async function setUp(options: StartOptions = {}, address?: string) {
  const { opened, open } = gate();
  const echo = scripted('echo', async ({ prompt }) => {
    if (prompt === 'hang') await never();
    if (prompt.startsWith('held')) await opened;
    return prompt === 'flaky' && calls('flaky') === 1 ? { error: { status: 401 } } : prompt;
  });
  const calls = (prompt?: string) => echo.model.calls.filter((each) => (prompt ?? each.prompt) === each.prompt).length;
  const extract = scripted(
    'extract',
    ({ prompt, results }) =>
      prompt === 'pay' && !results.length
        ? { toolCalls: [call('pay')] }
        : JSON.stringify({ note: results[0] ?? prompt }),
    {
      output: z.object({ note: z.string() }),
      tools: { pay: toolOf((_, ctx) => `paid for ${ctx.context.user}`, { needsApproval: true }) },
    },
  );
  const kit = await harness({ agents: [echo, extract], ...(address && { address, worker: 'shared' }) });
  const tree = await kit.coppice.start(options);
  /** The same tree, as another process would have it. */
  const elsewhere = () => new Coppice({ client: kit.client, taskQueue: kit.taskQueue }).tree(tree.id);
  return { ...kit, tree, echo, calls, open, elsewhere };
}

const requestOf = async (tree: Tree) => (await until(async () => (await tree.requests())[0]))!;
const counted = (tree: Tree, queued: number, running: number) =>
  until(async () => {
    const { tasks } = await tree.root.snapshot();
    return tasks?.queued === queued && tasks.running === running;
  });
const statuses = async (tasks: Promise<{ status: string }>[]) => (await Promise.all(tasks)).map(({ status }) => status);
const refused = (text: string | RegExp) => ({ code: 'refused', message: expect.stringMatching(text) });

describe('a task', () => {
  test.each(['tree', 'handle'])('of a %s gives typed output, through an approval', async (kind) => {
    const { tree } = await setUp();
    const owner = kind === 'tree' ? tree.root : await tree.spawn('echo');
    const task = (kind === 'tree' ? tree : owner).task('extract', 'pay', { context: { user: 'Ann' } });

    await tree.answer({ id: (await requestOf(tree)).id, ok: true });

    const handle = `${owner.id}/extract.1`;
    expect(await task).toMatchObject({ status: 'done', handle, output: { note: 'paid for Ann' }, totalTokens: 40 });
    const snapshot = await owner.snapshot();
    expect(snapshot).toMatchObject({ state: 'idle', usageTotal: 40, children: [{ id: handle }] });
    expect(snapshot.tasks).toBeUndefined();
  });

  test('has its whole prompt, text and output, however long', async () => {
    const { tree } = await setUp();
    const long = 'é😀 '.repeat(50_000);

    const [said, read] = await Promise.all([tree.task('echo', long, { name: 'long' }), tree.task('extract', long)]);

    expect(said.text === long && (read.output as { note: string }).note === long).toBe(true);
    expect(said).not.toHaveProperty('stored');
    expect((await tree.task('echo', long, { name: 'long' })).text === long).toBe(true);
  });

  test('with an unknown agent or bad input is refused by name, and those beside it run', async () => {
    const half = 'x'.repeat(LIMITS.contextBytes / 2);
    const { tree, coppice } = await setUp({ context: { half } });
    const bad = (agent, prompt, options, text) =>
      expect(tree.task(agent, prompt, options)).rejects.toMatchObject(refused(text));

    await Promise.all([
      bad('ecko', 'a', {}, /"ecko".*echo/),
      bad('echo', '', {}, 'prompt'),
      bad('echo', 7, {}, 'prompt'),
      bad('echo', 'a', { name: '' }, 'name'),
      bad('echo', 'a', { nmae: 'a' }, 'nmae'),
      bad('echo', 'a', null, 'task'),
      bad('echo', 'a', { budget: { maxTokens: -1 } }, 'maxTokens'),
      bad('echo', 'a', { context: { more: half } }, 'contextBytes'),
      expect(tree.task('echo', 'fine')).resolves.toMatchObject({ text: 'fine' }),
      expect(tree.handle('root/echo.9').task('echo', 'a')).rejects.toMatchObject({ code: 'notFound' }),
      expect(coppice.tree(randomUUID()).task('echo', 'a')).rejects.toMatchObject({ code: 'notFound' }),
    ]);
  });
});

describe("the handle's budget", () => {
  test('maxConcurrent holds the rest in a queue, with no workflows', async () => {
    const { tree, calls, open } = await setUp();
    const lead = await tree.spawn('echo', { budget: { maxConcurrent: 2 } });
    const tasks = times(5, (index) => lead.task('echo', `held ${index}`));

    await until(() => calls() === 2);
    expect(await lead.snapshot()).toMatchObject({ tasks: { queued: 3, running: 2 }, children: [{}, {}] });
    open();

    expect((await Promise.all(tasks)).map(({ text }) => text)).toEqual(times(5, (index) => `held ${index}`));
  });

  test.each([
    ['maxTokens', 30, 2],
    ['maxChildren', 1, 1],
  ])('a spent %s gives incomplete, also to the tasks that never started', async (limit, max, afforded) => {
    const { tree, calls } = await setUp({ budget: { [limit]: max, maxConcurrent: 1 } });

    const results = await Promise.all(times(4, (index) => tree.task('echo', `${index}`)));

    expect(calls()).toBe(afforded);
    const stopped = { status: 'incomplete', isError: true, limit, error: expect.stringContaining(limit), turn: 0 };
    expect(results.slice(afforded)).toMatchObject(times(4 - afforded, () => stopped));
  });

  test("a task's own budget binds it alone", async () => {
    const { tree } = await setUp();
    const tasks = [tree.task('echo', 'a', { budget: { maxTokens: 0 } }), tree.task('echo', 'b')];
    expect(await statuses(tasks)).toEqual(['incomplete', 'done']);
  });

  test("with whenSpent 'suspend' the tasks wait for an extension", async () => {
    const { tree, calls } = await setUp({ budget: { maxTokens: 30, maxConcurrent: 1, whenSpent: 'suspend' } });
    const tasks = times(5, (index) => tree.task('echo', `${index}`));

    expect(await requestOf(tree)).toMatchObject({ kind: 'budget', handle: 'root' });
    expect(calls()).toBe(2);
    expect((await tree.root.snapshot()).children).toHaveLength(3);
    await tree.extend({ maxTokens: 100_000 });

    expect(await statuses(tasks)).toEqual(times(5, () => 'done'));
  });

  test('declining to extend it ends them all, and asks once', async () => {
    const { tree } = await setUp({ budget: { maxTokens: 10, maxConcurrent: 1, whenSpent: 'suspend' } });
    const tasks = times(4, (index) => tree.task('echo', `${index}`));

    await tree.answer({ id: (await requestOf(tree)).id, ok: false });

    expect((await statuses(tasks)).slice(1)).toEqual(times(3, () => 'incomplete'));
  });
});

describe('a name', () => {
  test('attaches to the running task, and then gives its result, to any client', async () => {
    const { tree, elsewhere, calls, open } = await setUp();
    const first = tree.task('echo', 'held', { name: 'a' });
    await until(calls);
    const other = elsewhere();
    const second = other.task('echo', 'held', { name: 'a' });
    // Tasks are looked up in order, so the second has attached by now.
    await other.task('echo', 'after');
    open();

    expect(await second).toEqual(await first);
    expect(await elsewhere().task('echo', 'held', { name: 'a' })).toEqual(await first);
    expect(calls('held')).toBe(1);
  });

  test('runs anew for another prompt, agent or handle, and after a failure', async () => {
    const { tree, calls } = await setUp();
    const name = { name: 'a' };

    expect(await tree.task('echo', 'flaky', name)).toMatchObject({ status: 'error' });
    expect(await tree.task('echo', 'flaky', name)).toMatchObject({ status: 'done', handle: 'root/echo.2' });
    expect(await tree.task('echo', 'other', name)).toMatchObject({ text: 'other' });
    expect(await tree.task('extract', 'other', name)).toMatchObject({ output: { note: 'other' } });
    await (await tree.spawn('echo')).task('echo', 'other', name);
    expect([calls('flaky'), calls('other')]).toEqual([2, 2]);
  });

  test('ends with its tree, and a new tree of that id takes tasks at once', async () => {
    const { tree, coppice, calls } = await setUp();
    await tree.task('echo', 'once', { name: 'a' });
    // The more are waited for, the later the client hears of the close.
    const old = times(100, () => tree.task('echo', 'hang', { name: 'b' }));
    await until(() => calls('hang'));
    await tree.close({ force: true });

    const next = await coppice.start({ id: tree.id });

    expect(await next.task('echo', 'once', { name: 'a' })).toMatchObject({ status: 'done' });
    expect(calls('once')).toBe(2);
    expect(new Set(await statuses(old))).toEqual(new Set(['closed']));
  });

  describe('across continue-as-new', () => {
    let server: Awaited<ReturnType<typeof startTemporal>>;
    beforeAll(async () => void (server = await startTemporal({ settings: CONTINUE_OFTEN })));
    afterAll(() => server.stop());

    test('is kept for tasks that are done, running and queued, and for an ask', async () => {
      const { tree, client, elsewhere, calls, open } = await setUp({ budget: { maxConcurrent: 1 } }, server.address);
      const work = (at: Tree) => [
        ...['done', 'held', 'queued'].map((name) => at.task('echo', name, { name })),
        at.ask({ name: 'go', prompt: 'Go?' }),
      ];
      const first = work(tree);
      await until(() => calls('held'));
      const { id } = await requestOf(tree);

      await continueAsNew(client, tree.id);
      // With a task running, it first waited for a lull in its children's reports.
      const { events } = (await runsOf(client, tree.id)).at(-2)!.history;
      expect(events!.filter((event) => event.timerFiredEventAttributes)).not.toEqual([]);
      const second = work(elsewhere());
      await second[0];
      open();
      await tree.answer({ id, ok: true });

      expect(await Promise.all(second)).toEqual(await Promise.all(first));
      expect(calls()).toBe(3);
    });
  });
});

describe('a key', () => {
  test('gives the first result again, even a failure', async () => {
    const { tree, elsewhere, calls } = await setUp();
    const [first, twin] = await Promise.all(times(2, () => tree.task('echo', 'flaky', { key: 'k' })));

    expect(first).toMatchObject({ status: 'error' });
    expect([twin, await elsewhere().task('echo', 'flaky', { key: 'k' })]).toEqual([first, first]);
    expect(calls()).toBe(1);
  });

  test('that was refused is judged afresh', async () => {
    const { tree } = await setUp();
    await expect(tree.task('ecko', 'a', { key: 'k' })).rejects.toMatchObject(refused('ecko'));
    expect(await tree.task('echo', 'a', { key: 'k' })).toMatchObject({ status: 'done' });
  });
});

test('results and refusals that have left the feed are read from the store', async () => {
  const { tree, client, calls, open } = await setUp();
  const long = 'x'.repeat(8000);
  const { text } = await tree.task('echo', long, { name: 'long' });
  await expect(tree.task('ecko', 'a', { key: 'k' })).rejects.toMatchObject(refused('ecko'));
  const retaken = tree.task('echo', 'held', { key: 'k' });
  await until(() => calls('held'));

  // One look-up settles them all, which is more than the feed holds.
  const unknown = expect(tree.task('ecko', 'a')).rejects.toMatchObject(refused('ecko'));
  const count = Math.ceil((2 * WINDOWS.settledBytes) / long.length);
  const results = await Promise.all(times(count, () => tree.task('echo', long, { name: 'long' })));

  expect(results.every((result) => result.text === text)).toBe(true);
  await unknown;
  expect(await client.workflow.getHandle(tree.id).query('settled', { cursor: 2 })).toMatchObject({ hasGap: true });
  open();
  expect(await retaken).toMatchObject({ status: 'done' });
});

describe('all that waits is settled', () => {
  async function busy(count = 3) {
    const kit = await setUp({ budget: { maxConcurrent: 1 } });
    const tasks = times(count, () => kit.tree.task('echo', 'hang'));
    const ask = kit.tree.ask({ prompt: 'Go?' });
    await until(kit.calls);
    await (count > 1000 ? counted(kit.tree, 999, 1) : requestOf(kit.tree));
    return { ...kit, tasks, ask };
  }

  test('by a close, and so is what comes after it', async () => {
    const { tree, tasks, ask } = await busy();
    await tree.close({ force: true });

    expect(await statuses([...tasks, tree.task('echo', 'late')])).toEqual(times(4, () => 'closed'));
    const declined = { ok: false, reason: 'the handle was closed' };
    expect([await ask, await tree.ask({ prompt: 'Late?' })]).toMatchObject([declined, declined]);
  });

  test.each([3, 1010])('by an interrupt, with %i tasks, and the tree takes more', async (count) => {
    const { tree, tasks, ask, calls } = await busy(count);
    await tree.root.interrupt();
    const next = tree.task('echo', 'next');

    expect(new Set(await statuses(tasks))).toEqual(new Set(['interrupted']));
    expect(await ask).toMatchObject({ ok: false, reason: expect.stringContaining('interrupted') });
    expect(await next).toMatchObject({ status: 'done' });
    expect([calls('hang'), await tree.requests()]).toEqual([1, []]);
  });

  test('when the root is terminated', async () => {
    const { tree, client, tasks, ask } = await busy();
    await client.workflow.getHandle(tree.id).terminate();

    const error = expect.stringContaining('terminated');
    expect(await Promise.all(tasks)).toMatchObject(times(3, () => ({ status: 'error', error })));
    expect(await ask).toMatchObject({ ok: false, reason: error });
  });

  test("when a task's child is terminated, and the next task gets its slot", async () => {
    const { tree, client, calls } = await setUp({ budget: { maxConcurrent: 1 } });
    const tasks = [tree.task('echo', 'hang'), tree.task('echo', 'next')];
    await until(calls);
    await client.workflow.getHandle(`${tree.id}/echo.1`).terminate();
    expect(await statuses(tasks)).toEqual(['error', 'done']);
  });
});

describe('an ask', () => {
  const question = { name: 'sign-off', prompt: 'Sign off?', data: 3 };

  test.each([true, false])('with a name is asked once, and remembers ok: %s', async (ok) => {
    const { tree, elsewhere } = await setUp();
    const asks = [tree.ask(question), elsewhere().ask(question)];
    const request = await requestOf(tree);
    expect(request).toMatchObject({ handle: 'root', kind: 'approval', prompt: 'Sign off?', data: 3 });
    const answer = { id: request.id, ok, by: 'Ann', reason: 'read it' };

    await expect(tree.resume(answer)).rejects.toMatchObject(refused('use answer'));
    expect(await tree.answer(answer)).toEqual({ ok: true });

    expect([...(await Promise.all(asks)), await tree.ask(question)]).toEqual([answer, answer, answer]);
    expect(await tree.answer(answer)).toMatchObject({ ok: false });
  });

  test('is asked again after it expired, and for other data', async () => {
    const { tree } = await setUp();
    expect(await tree.ask({ ...question, timeoutMs: 1 })).toMatchObject({
      ok: false,
      reason: expect.stringContaining('expired'),
    });

    for (const data of [3, 4]) {
      const asking = tree.ask({ ...question, data });
      await tree.answer({ id: (await requestOf(tree)).id, ok: true, data });
      expect(await asking).toMatchObject({ ok: true, data });
    }
  });

  test('with a key gives the first answer again, while the client waits for other work', async () => {
    const { tree } = await setUp();
    const other = tree.task('echo', 'hang');
    const first = await tree.ask({ prompt: 'Go?', timeoutMs: 1, key: 'k' });

    expect(await tree.ask({ prompt: 'Go?', key: 'k' })).toEqual(first);
    await Promise.all([tree.close({ force: true }), other]);
  });

  test.each([
    [undefined, 'ask'],
    [{}, 'prompt'],
    [{ prompt: 'a', timeoutMs: 0 }, 'timeoutMs'],
    [{ prompt: 'a', kind: 'budget' }, 'kind'],
    [{ prompt: 'a', nmae: 'a' }, 'nmae'],
    [{ prompt: 'a', data: 'x'.repeat(LIMITS.askBytes) }, 'askBytes'],
  ])('with bad input is refused by name (%#)', async (options: any, text) => {
    const { coppice } = await harness({ agents: [], worker: 'none' });
    await expect(coppice.tree('none').ask(options)).rejects.toMatchObject(refused(text));
  });
});

describe('a raw signal with replyTo', () => {
  /** A workflow that no worker runs keeps its signals in its history. */
  async function listener(client: Client) {
    const workflow = await client.workflow.start('listener', { workflowId: randomUUID(), taskQueue: randomUUID() });
    const all = async (name: string) =>
      (await workflow.fetchHistory()).events!.flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
        signal?.signalName === name ? defaultPayloadConverter.fromPayload<any>(signal.input!.payloads![0]).settled : [],
      );
    const heard = (key: string, name = 'settled') =>
      until(async () => (await all(name)).find((each) => each.key === key));
    return { replyTo: workflow.workflowId, heard };
  }

  test('is told of results, answers and refusals', async () => {
    const half = 'x'.repeat(LIMITS.contextBytes / 2);
    const { tree, client } = await setUp({ context: { half } });
    const { replyTo, heard } = await listener(client);
    const root = client.workflow.getHandle(tree.id);

    await root.signal('task', { agent: 'echo', prompt: 'one', key: 'one', replyTo });
    const tasks = [
      { agent: 'echo', prompt: 'two', key: 'two' },
      { agent: 'ecko', prompt: 'a', key: 'unknown' },
      { agent: 'echo', prompt: 'a', key: 'unfit', context: { more: half } },
    ];
    await root.signal('task', { tasks, replyTo, replySignal: 'mine' });
    await root.signal('ask', { prompt: 'Go?', key: 'ask', replyTo });
    await root.signal('answer', { id: (await requestOf(tree)).id, ok: true });
    await tree.spawn('extract');
    const child = (await tree.root.snapshot()).children.at(-1)!.id.replace('root', tree.id);
    await client.workflow.getHandle(child).signal('ask', { prompt: 'Go?', key: 'below', replyTo });

    expect(await heard('one')).toMatchObject({ result: { status: 'done', text: 'one' } });
    expect(await heard('two', 'mine')).toMatchObject({ result: { text: 'two' } });
    expect((await heard('unknown', 'mine')).refused.error).toContain('ecko');
    expect(await heard('unfit', 'mine')).toMatchObject({ refused: { limit: 'contextBytes' } });
    expect(await heard('ask')).toMatchObject({ answer: { ok: true } });
    expect((await heard('below')).refused.error).toContain('only root');
  });

  test('is told if the handle is closing, and one whose workflow is gone holds nothing up', async () => {
    const { tree, client, calls, open } = await setUp();
    const { replyTo, heard } = await listener(client);
    const root = client.workflow.getHandle(tree.id);
    await root.signal('task', { agent: 'echo', prompt: 'held', replyTo: randomUUID() });
    await until(calls);

    await root.signal('close', {});
    await root.signal('task', { agent: 'echo', prompt: 'late', key: 'late', replyTo });
    await root.signal('ask', { prompt: 'Late?', key: 'late ask', replyTo });

    expect(await heard('late')).toMatchObject({ result: { status: 'closed' } });
    expect(await heard('late ask')).toMatchObject({ answer: { ok: false } });
    open();
    await root.result();
  });
});
