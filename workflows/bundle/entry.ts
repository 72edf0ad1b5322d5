export * from '../index.ts';
export * from './user-workflows.ts';
