// A server built on the official SDK. Run as a program, it speaks only the 2026 protocol, over stdio.
import { Buffer } from 'node:buffer';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export function sdkServer(extraTools = []) {
  const server = new McpServer({ name: 'sdk', version: '1' });
  const say = (text) => ({ content: [{ type: 'text', text }] });
  const add = (name) => server.registerTool(name, {}, () => say(`ran ${name}`));
  extraTools.forEach(add);
  server.registerTool('pid', {}, () => say(String(process.pid)));
  server.registerTool('grow', {}, () => (add('grown'), say('grew')));
  server.registerTool('image', { inputSchema: z.object({ bytes: z.number() }) }, ({ bytes }) => {
    const image = { type: 'image', mimeType: 'image/png', data: Buffer.alloc(bytes, 7).toString('base64') };
    // Twice, as the filesystem server sends it.
    return { content: [image], structuredContent: { content: [image] } };
  });
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(() => sdkServer(), { legacy: 'reject' });
