// Prints what fetch and patientFetch get from a server that is silent for longer than the process's dispatcher allows.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createJiti } from 'jiti';

const { patientFetch } = await createJiti(import.meta.url).import('../../activities/patient-fetch.ts');

// Node makes its dispatcher when it loads its fetch classes. This one has 100 ms in place of five minutes.
void globalThis.Response;
const key = Symbol.for('undici.globalDispatcher.1');
globalThis[key] = new globalThis[key].constructor({ headersTimeout: 100, bodyTimeout: 100 });

const waiting = [];
const server = createServer((request, response) => {
  if (request.url === '/body') response.write('');
  waiting.push(response);
}).listen(0, '127.0.0.1');
await once(server, 'listening');

const both = (get) =>
  Promise.all(
    ['headers', 'body'].map((path) =>
      get(`http://127.0.0.1:${server.address().port}/${path}`)
        .then((response) => response.text())
        .catch((error) => error.cause?.code ?? error.message),
    ),
  );

// The server speaks only when plain requests, which began later, have given up.
const patient = both(patientFetch);
while (waiting.length < 2) await once(server, 'request');
const plain = await both(globalThis.fetch);
for (const response of waiting) response.end('at last');
console.log(JSON.stringify({ plain, patient: await patient }));
server.closeAllConnections();
server.close();
