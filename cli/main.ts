#!/usr/bin/env node
import { exit } from './exit.ts';
import { coppice } from './program.ts';

await exit(await coppice(process.argv.slice(2)));
