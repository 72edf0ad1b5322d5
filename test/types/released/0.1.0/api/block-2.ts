import { Coppice } from 'coppice/client';

const handle = (await Coppice.connect()).tree('ticket-17').handle('root/support.1');
await handle.wake('Summarise the ticket');
for await (const event of handle.stream()) {
  if (event.type === 'text-delta') process.stdout.write(event.text);
}
