import { Coppice } from 'coppice/client';

const coppice = await Coppice.connect();
await coppice.tree('ticket-17').delete();
await coppice.close();
