import config from '../../jest.config.js';

const integration = config.projects.find(({ displayName }) => displayName === 'integration');

export default {
  ...integration,
  displayName: 'ui',
  rootDir: '../..',
  testMatch: ['<rootDir>/test/ui/*.test.ts'],
  testTimeout: 300_000,
};
