import { Coppice } from 'coppice/client';

const coppice = await Coppice.connect();
const tree = await coppice.start({ id: 'customer-17', context: { tenant: 'acme' } });
const support = await tree.spawn('support');

await support.post({ text: 'Where is my parcel?', from: 'ann@example.com', channel: 'email' });
const woken = await support.wake('Deal with the mail');
if (woken.ok) console.log((await support.wait({ turn: woken.turn })).text);
await tree.close();
