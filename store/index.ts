export { openStore } from './open.ts';
export type { Store } from './store.ts';
