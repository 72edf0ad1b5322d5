import { createJiti } from 'jiti';

// By default jiti puts a proxy around every module, which slows each call across files.
await createJiti(import.meta.url, { interopDefault: false }).import('./commands.ts');
