import config from '../../jest.config.js';

export default {
  ...config.projects.find(({ displayName }) => displayName === 'unit'),
  displayName: 'package',
  rootDir: '../..',
  testMatch: ['<rootDir>/test/package/*.test.ts'],
};
