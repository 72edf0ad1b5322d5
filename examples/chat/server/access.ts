// Who may do what. A visitor is whoever holds a random cookie; with accounts, use your session's user in its place.
import { createHash, randomBytes } from 'node:crypto';
import type { ChatAccess } from 'coppice/http';
import type { MiddlewareHandler } from 'hono';
import { setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';
import { Refund } from '../agents/orders.ts';

const COOKIE = 'chat_visitor';
const YEAR_S = 365 * 86_400;

function visitorOf(request: Request): string | undefined {
  const secret = parse(request.headers.get('cookie') ?? '', COOKIE)[COOKIE];
  return secret && /^[0-9a-f]{64}$/.test(secret) ? secret : undefined;
}

/** Gives a new visitor a cookie, and renews that of a known one. Behind HTTPS, add `secure`. */
export const welcome: MiddlewareHandler = (c, next) => {
  const secret = visitorOf(c.req.raw) ?? randomBytes(32).toString('hex');
  setCookie(c, COOKIE, secret, { httpOnly: true, sameSite: 'Lax', maxAge: YEAR_S });
  return next();
};

/** Any site can point its name at 127.0.0.1, and a page on another port is the same site as far as cookies go. */
export const ownPagesOnly: MiddlewareHandler = async (c, next) => {
  const { host = '', origin } = c.req.header();
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return c.text('This server answers only to localhost.', 403);
  if (origin !== undefined && origin !== `http://${host}`) return c.text('This server answers only its own page.', 403);
  await next();
};

export function authorize(request: Request, chatId: string): (ChatAccess & { id: string }) | null {
  const visitor = visitorOf(request);
  if (!visitor) return null;
  return {
    // The browser chooses `chatId`, so it names a tree only together with the visitor. The hash keeps the secret out of Temporal.
    id: `chat-${createHash('sha256').update(`${visitor}:${chatId}`).digest('hex').slice(0, 32)}`,
    budget: { perTurn: { maxTokens: 200_000, maxToolCalls: 20 } },
    by: 'customer',
    // This is asked again about a changed amount.
    mayAnswer: ({ tool }) => tool?.name === 'refund' && Refund.safeParse(tool.input).success,
  };
}
