import { escape, unescape } from 'node:querystring';
import type { McpEndpoint } from './config.ts';

export type Redact = (text: string) => string;

const SECRET_NAME = /key|token|secret|pass|pwd|auth|bearer|credential|cookie|session|signature|dsn|(\b|_)(pat|sig)\b/i;
const TOKEN = /^(?=.*\d)(?=.*[a-z])\w[\w.~+=-]{15,}$/i;
/** Hiding anything shorter would garble ordinary text. */
const MIN_SECRET_CHARS = 6;

/**
 * A tool's result loses only what looks like a credential, since the model needs the folders and regions that a
 * server is also given. A diagnostic loses every value of the environment and the headers as well.
 */
export function redactors(endpoint: McpEndpoint): { result: Redact; diagnostic: Redact } {
  const named = Object.entries('url' in endpoint ? endpoint.headers : endpoint.env);
  const secrets = [
    ...named.flatMap(([name, value]) => secretsIn(value, name)),
    ...('url' in endpoint
      ? secretsIn(endpoint.url)
      : [endpoint.command, ...endpoint.args].flatMap((arg, i, all) => secretsIn(arg, flagName(all[i - 1])))),
  ];
  return { result: hiding(secrets), diagnostic: hiding([...secrets, ...named.map(([, value]) => value)]) };
}

function flagName(arg = ''): string {
  return /^--?[\w-]+$/.test(arg) ? arg : '';
}

function secretsIn(value: string, name = ''): string[] {
  const found = SECRET_NAME.test(name) || TOKEN.test(value) ? [value] : [];
  for (const [, token = ''] of value.matchAll(/\b(?:bearer|basic|token) +([^\s"']+)/gi)) found.push(token);
  // Pairs inside a value: --key=…, a query, a header, a connection string, JSON, or a shell's command line.
  for (const [, key = '', inner = ''] of value.matchAll(
    /(?<![\w-])(?=([\w-]+)(?:["']?[=:] *| +)["']?([^\s"'&;,]+))/g,
  )) {
    if (SECRET_NAME.test(key) ? !/^(bearer|basic)$/i.test(inner) : TOKEN.test(inner)) found.push(inner);
  }
  for (const [, login = '', path = ''] of value.matchAll(/:\/\/(?:([^\s/]*)@)?[^\s"'/?]*([^\s"']*)/g)) {
    const [user = '', ...password] = login.split(':');
    found.push(password.join(':'), ...[user, ...path.split(/[/?&]/)].filter((part) => TOKEN.test(part)));
  }
  return found;
}

function hiding(secrets: string[]): Redact {
  const spellings = secrets
    .flatMap((secret) => [secret, unescape(secret), escape(secret), JSON.stringify(secret).slice(1, -1)])
    .filter((secret) => secret.length >= MIN_SECRET_CHARS);
  const longestFirst = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}
