import { Coppice } from 'coppice/client';

const coppice = await Coppice.connect();
let result = await coppice.run('support', 'Order 17 arrived broken', { id: 'ticket-17' });
while (result.status === 'pending') {
  result = await coppice.tree('ticket-17').resume({ id: result.pending.id, ok: true });
}
console.log(result.isError ? result.error : result.text);
await coppice.close();
