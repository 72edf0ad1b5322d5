import { agent } from 'coppice';

export const support = agent('support', {
  does: 'triages tickets',
  waitFor(request, { context }) {
    if (context.trusted && request.kind === 'approval') return { ok: true };
    console.log(`Please answer ${request.id} in ${request.tree}`);
  },
});
