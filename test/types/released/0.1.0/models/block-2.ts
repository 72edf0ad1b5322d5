import { agent } from 'coppice';
import { Coppice } from 'coppice/client';
import { z } from 'zod';

export const extract = agent('extract', {
  does: 'reads orders',
  output: z.object({ item: z.string(), count: z.number() }),
});

const coppice = await Coppice.connect();
const result = await coppice.run<typeof extract>('extract', 'Three lamps, please');
if (result.status === 'done') console.log(result.output.count);
await coppice.close();
