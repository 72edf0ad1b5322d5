// A user's fan-out, which tasks.test.ts kills and runs again. It prints the texts of the results.
import { Client, Connection } from '@temporalio/client';
import { Coppice } from 'coppice/client';

const { address, taskQueue, id, count } = JSON.parse(process.argv[2]);
const connection = await Connection.connect({ address });
const coppice = new Coppice({ client: new Client({ connection }), taskQueue });

const tree = await coppice.start({ id, budget: { maxTokens: 1e9 } });
const names = Array.from({ length: count }, (_, index) => `file ${index}`);
const results = await Promise.all(names.map((name) => tree.task('reader', name, { name })));

console.log(JSON.stringify(results.map(({ text, error }) => error ?? text)));
await coppice.close();
await connection.close();
