import { Coppice } from 'coppice/client';

const tree = (await Coppice.connect()).tree('ticket-17');
for (const { id, prompt, tool } of await tree.requests()) {
  console.log(prompt, tool?.input);
  const reply = await tree.answer({ id, ok: true, by: 'duty manager' });
  if (!reply.ok) console.log(reply.error);
}
