// Jest loads every module anew for each test file, which for Temporal's SDK takes seconds. These are the real packages,
// loaded once for each process.
import { jest } from '@jest/globals';

for (const part of ['activity', 'client', 'common', 'testing', 'worker']) {
  const name = `@temporalio/${part}`;
  const load = () => globalThis.requireOutsideSandbox(name);
  jest.doMock(name, load);
  jest.unstable_mockModule(name, load);
}
