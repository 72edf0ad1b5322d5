const common = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { parser: { syntax: 'typescript' }, target: 'es2023' } }] },
  moduleNameMapper: {
    '^coppice$': '<rootDir>/activities/index.ts',
    '^coppice/testing$': '<rootDir>/worker/testing/index.ts',
    '^coppice/(client|worker|workflows)$': '<rootDir>/$1/index.ts',
  },
  modulePathIgnorePatterns: ['<rootDir>/dist', '<rootDir>/test/bench'],
};

export default {
  testTimeout: 120_000,
  // The tests mostly wait for servers, so two run side by side even on two cores.
  maxWorkers: 2,
  projects: [
    { ...common, displayName: 'unit', testMatch: ['<rootDir>/test/unit/**/*.test.ts'] },
    {
      ...common,
      displayName: 'integration',
      globalSetup: '<rootDir>/test/support/global-setup.js',
      globalTeardown: '<rootDir>/test/support/global-teardown.js',
      testMatch: ['<rootDir>/test/integration/**/*.test.ts'],
    },
    {
      // The same promises, on a server that has every handle continue as new after a few steps.
      ...common,
      displayName: 'continuing',
      globalSetup: '<rootDir>/test/support/continuing-setup.js',
      globalTeardown: '<rootDir>/test/support/continuing-teardown.js',
      setupFiles: ['<rootDir>/test/support/continuing-env.js'],
      testMatch: ['<rootDir>/test/integration/{handle,budgets,approvals}.test.ts'],
    },
    { ...common, displayName: 'chaos', testMatch: ['<rootDir>/test/chaos/*.test.ts'] },
  ],
};
