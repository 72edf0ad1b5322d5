// Today's code against what each release left behind.
import { deflateRawSync } from 'node:zlib';
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { MockActivityEnvironment } from '@temporalio/testing';
import { Worker } from '@temporalio/worker';
import { openActivities } from '../../activities/activities.ts';
import { workflowBundle } from '../../worker/bundle.ts';
import { quietLogs } from '../../worker/testing/quiet-logs.ts';
import { effects } from '../../workflows/core/effects.ts';
import { step, verb } from '../../workflows/core/machine.ts';
import { VIEWS } from '../../workflows/core/views.ts';
import { activityNameOf } from '../../workflows/protocol/jobs.ts';
import { ENGINE } from '../../workflows/protocol/engine.ts';
import { recordOf } from '../../workflows/shell/carry.ts';
import { checksumOf, recordedFile, releases, runCheck } from '../release/releases.ts';
import { REPOSITORY } from '../support/command.ts';
import { LoneHandle } from '../support/lone-handle.ts';
import { crew } from '../support/crew.ts';

const dir = mkdtempSync(join(tmpdir(), 'coppice-upgrade-'));

quietLogs();
afterAll(() => rmSync(dir, { recursive: true, force: true }));

/** The error of each history that does not replay. */
async function replay(histories: { workflowId: string; history: unknown }[]) {
  const errors: Record<string, string> = {};
  const outcomes = Worker.runReplayHistories({ workflowBundle: await workflowBundle() }, histories);
  for await (const { workflowId, error } of outcomes) if (error) errors[workflowId] = error.message;
  return errors;
}

describe.each(releases())('what version $version left behind', ({ version, engine, sha256 }) => {
  const read = (name: string) => readFileSync(recordedFile(version, name), 'utf8');

  test('has its frozen engine as it was', () => {
    expect(checksumOf(engine)).toBe(sha256);
  });

  test('replays, though not once its commands differ', async () => {
    const names = readdirSync(recordedFile(version)).filter((name) => /(?<!^release)\.json$/.test(name));
    const histories = names.map((name) => ({
      workflowId: name.replace('.json', '').replaceAll('_', '/'),
      history: JSON.parse(read(name)),
    }));
    expect(names).toEqual(expect.arrayContaining(['suspended.json', 'mid-fan-out.json', 'continued.json']));
    expect(await replay(histories)).toEqual({});

    const history = JSON.parse(read('suspended_boss.1.json').replace('coppice.model', 'coppice.other'));
    expect(Object.values(await replay([{ workflowId: 'suspended/boss.1', history }]))).toEqual([
      expect.stringMatching(/nondeterminism/i),
    ]);
  });

  const FORMS = {
    plain: (json: Buffer) => JSON.parse(json.toString()),
    deflated: (json: Buffer) => ({ version: `${engine}+deflate`, base64: deflateRawSync(json).toString('base64') }),
  };

  test.each(Object.entries(FORMS))(
    'goes on from a %s record and its store, without repeating a call',
    async (form, carry) => {
      const { input } = JSON.parse(read('continued_hand.1.json')).events[0].workflowExecutionStartedEventAttributes;
      const h = recordOf(carry(Buffer.from(input.payloads[1].data, 'base64')));
      const store = join(dir, `${version}-${form}.db`);
      copyFileSync(recordedFile(version, 'store.db'), store);
      const { agents, model, callsTo } = crew();
      const { activities, close } = await openActivities({ agents }, store);
      const info = { namespace: 'default', workflowNamespace: 'default' };

      step(h, { type: 'continued' }, h.now);
      const { state, inbox, pendingReq } = VIEWS.snapshot(h, undefined);
      expect({ state, inbox }).toMatchObject({ state: 'suspended', inbox: [{ text: 'for the next turn' }] });
      verb(h, 'answer', { id: pendingReq.id, ok: true }, h.now);
      for (let due = [...effects(h)]; due.length > 0; due = [...effects(h)]) {
        for (const effect of due) {
          if (effect.type === 'startJob') {
            const { job, scope } = effect;
            const run = activities[activityNameOf(job.name)] as any;
            const outcome = await new MockActivityEnvironment(info).run(run, scope, job.input);
            step(h, { type: 'jobDone', job: job.id, outcome }, h.now);
          } else if (effect.type === 'report') {
            // Stands in for a parent that grants the slot and confirms the report.
            const { order } = h.parent;
            const { seq: confirmed, slot } = effect.report;
            step(
              h,
              { type: 'order', order: { ...order, seq: order.seq + 1, confirmed, slot: slot ?? order.slot } },
              h.now,
            );
          }
        }
      }
      await close();

      expect(VIEWS.snapshot(h, undefined).lastResult).toMatchObject({ status: 'done', text: 'note done | pay done' });
      expect([model.calls.length, callsTo('note').length, callsTo('pay').length]).toEqual([1, 0, 1]);
    },
  );
});

test('every frozen engine belongs to a release', () => {
  const files = new Set(releases().map(({ engine }) => `engine-${engine}.ts`));
  expect(readdirSync(join(REPOSITORY, 'workflows/released')).sort()).toEqual([...files, 'index.ts'].sort());
});

describe("today's core", () => {
  let found;
  beforeAll(async () => void (found = await runCheck('today')));

  test('decides what was recorded for it; if a change is meant, run `npm run record-effects`', () => {
    expect(found.differFromRecorded).toEqual([]);
  });

  test('decides what a release of the same engine number did; if a change is meant, raise ENGINE', () => {
    expect(found.differFromRelease).toEqual([]);
  });

  test('finds every field that it needs in a migrated record', () => {
    expect(found.fieldsCompared).toBeGreaterThan(200);
    expect(found.unmigrated).toEqual([]);
  });
});

test.each([ENGINE + 1, `${ENGINE + 1}+deflate`, `${ENGINE}+verbs`, 'next'])(
  'a record of version %s is refused and left as it is',
  (version) => {
    const carried = Object.freeze({ ...LoneHandle.root().h, version });
    expect(() => recordOf(carried as never)).toThrow(`version ${version}; upgrade Coppice`);
  },
);
