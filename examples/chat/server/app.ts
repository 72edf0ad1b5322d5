// The routes: Coppice's for the chat, three of the example's own, and the page.
import { type Coppice, CoppiceError } from 'coppice/client';
import { chatHandler } from 'coppice/http';
import { Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { isStandIn, model } from '../agents/model.ts';
import { authorize, ownPagesOnly, welcome } from './access.ts';
import type { About, Spend } from './api.ts';
import type { Asset } from './bundle.ts';

const FORBIDDEN = 'You may not use this chat.';
const contentSecurityPolicy = { defaultSrc: ["'self'"], imgSrc: ["'self'", 'data:'], frameAncestors: ["'none'"] };

/** A conversation has no tree until its first message. */
function ifNotFound(error: unknown): undefined {
  if (!(error instanceof CoppiceError && error.code === 'notFound')) throw error;
}

export function createApp(coppice: Coppice, assets: Asset[]): Hono {
  const app = new Hono();
  app.use(ownPagesOnly, secureHeaders({ contentSecurityPolicy, strictTransportSecurity: false }));

  const chat = chatHandler({ coppice, agent: 'support', authorize });
  app.all('/api/chat/*', (c) => chat(c.req.raw));

  app.get('/api/about', (c) => c.json<About>({ model: model.modelId, isStandIn }));

  app.get('/api/conversations/:id/spend', async (c) => {
    const access = authorize(c.req.raw, c.req.param('id'));
    if (!access) return c.text(FORBIDDEN, 403);
    const snapshot = await coppice.tree(access.id).handle('root/support.1').snapshot().catch(ifNotFound);
    c.header('cache-control', 'no-store');
    return c.json<Spend>({ tokens: snapshot?.usageTotal ?? 0, usd: snapshot?.usdTotal });
  });

  app.delete('/api/conversations/:id', async (c) => {
    const access = authorize(c.req.raw, c.req.param('id'));
    if (!access) return c.text(FORBIDDEN, 403);
    await coppice.tree(access.id).delete().catch(ifNotFound);
    return c.body(null, 204);
  });

  app.use('/', welcome);
  for (const { path, type, text } of assets)
    app.get(path, (c) => c.body(text, 200, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-cache' }));
  return app;
}
