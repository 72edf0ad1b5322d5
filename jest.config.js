// Temporal's server, which inherits these, otherwise spends a third of its time on idle threads and on garbage.
process.env.GOMAXPROCS ??= '1';
process.env.GOGC ??= '400';

/** For tests that need no server, or start their own. */
export const standalone = {
  rootDir: import.meta.dirname,
  testEnvironment: '<rootDir>/test/support/jest/environment.js',
  setupFiles: ['<rootDir>/test/support/jest/load-once.js'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2023' } }] },
  moduleNameMapper: {
    '^coppice$': '<rootDir>/activities/index.ts',
    '^coppice/testing$': '<rootDir>/worker/testing/index.ts',
    '^coppice/(http|browser)$': '<rootDir>/client/$1/index.ts',
    '^coppice/(client|store|worker|workflows)$': '<rootDir>/$1/index.ts',
  },
  modulePathIgnorePatterns: ['<rootDir>/dist', '<rootDir>/test/bench'],
};

/** For tests that use the shared Temporal server. */
export const withServer = {
  ...standalone,
  globalSetup: '<rootDir>/test/support/jest/global-setup.js',
  globalTeardown: '<rootDir>/test/support/jest/global-teardown.js',
};

export default {
  testTimeout: 120_000,
  // The tests often wait for servers, so three run side by side even on two cores.
  maxWorkers: 3,
  projects: [
    { ...standalone, displayName: 'unit', testMatch: ['<rootDir>/test/unit/**/*.test.ts'] },
    { ...withServer, displayName: 'integration', testMatch: ['<rootDir>/test/integration/**/*.test.ts'] },
  ],
};
