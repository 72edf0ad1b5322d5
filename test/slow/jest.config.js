// The second tier: what is slow by nature, or needs the npm registry.
import { standalone, withServer } from '../../jest.config.js';

const project = (base, folder) => ({ ...base, displayName: folder, testMatch: [`<rootDir>/test/${folder}/*.test.ts`] });

export default {
  rootDir: standalone.rootDir,
  testTimeout: 180_000,
  maxWorkers: 2,
  projects: [
    project(withServer, 'slow'),
    ...['ai7', 'chaos', 'package', 'upgrade'].map((folder) => project(standalone, folder)),
    {
      // The same promises, on a server that has every handle continue as new after a few steps.
      ...standalone,
      displayName: 'continuing',
      globalSetup: '<rootDir>/test/support/jest/continuing-setup.js',
      globalTeardown: '<rootDir>/test/support/jest/continuing-teardown.js',
      setupFilesAfterEnv: ['<rootDir>/test/support/jest/continuing.ts'],
      testMatch: ['<rootDir>/test/integration/{handle,budgets,approvals}.test.ts'],
    },
  ],
};
