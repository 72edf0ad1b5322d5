import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { REPOSITORY } from '../support/command.ts';

// In a process of its own, because jest's sandbox hides the dispatcher.
test("patientFetch outlasts the silence, before the headers or in the body, that ends Node's fetch", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [join(REPOSITORY, 'test/support/silent-fetch.mjs')]);
  expect(JSON.parse(stdout)).toEqual({
    plain: ['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'],
    patient: ['at last', 'at last'],
  });
});
