export { createHandle, createRoot } from './create.ts';
export { effects } from './effects.ts';
export { isFinished, nextTimer, step, verb } from './machine.ts';
export { VIEWS } from './views.ts';
