import config from '../../jest.config.js';

const integration = config.projects.find(({ displayName }) => displayName === 'integration');

export default { ...integration, displayName: 'long', rootDir: '../..', testMatch: ['<rootDir>/test/long/*.test.ts'] };
