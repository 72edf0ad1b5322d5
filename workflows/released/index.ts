// Written by `npm run release`.
import * as engine1 from './engine-1.ts';

export const RELEASED = [engine1];
