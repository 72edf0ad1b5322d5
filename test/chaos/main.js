// The long form of the chaos test. It is a script because shells differ in how they set a variable.
import { run } from 'jest';

process.env.CHAOS_KILLS ??= '100';
await run(['--config', 'test/slow/jest.config.js', '--selectProjects', 'chaos', '--testPathPatterns', 'chaos.test']);
