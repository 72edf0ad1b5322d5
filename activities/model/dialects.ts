// What each provider takes in a request. The mocks in test/support/provider-mock give the source of each rule.
// A rule that is missing here costs a refusal, after which the ladder finds a form that works.
import { createHash } from 'node:crypto';
import { preview } from '../../workflows/protocol/text.ts';
import type { Model } from '../agent.ts';

const MB = 1_000_000;

export interface Dialect {
  wire: 'anthropic' | 'bedrock' | 'google' | 'responses' | 'chat' | 'unknown';
  /** The ids of its own making that it takes back. */
  callId: RegExp;
  /** It reads a call's tool and number from its id, so every id must have its form. */
  namesCallIds?: true;
  /** Its reasoning is valid only after the very instructions, tools and messages that it followed. */
  bindsReasoning?: true;
  /** No two user messages may follow each other. */
  alternates?: true;
  /** No user message may follow results. */
  repliesToResults?: true;
  /** A reply may have only one call. */
  callsSingly?: true;
  files: {
    types: RegExp;
    /** They can stay in a tool's result. Otherwise they follow it in a user message. */
    inResults?: true;
    imageBytes?: number;
    documentBytes?: number;
    /** These three are for one request. */
    images?: number;
    documents?: number;
    totalBytes: number;
  };
}

const IMAGES_AND_PDF = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;
const ANY_ID = /^[!-~]+$/;
const CLAUDE_ID = /^[\w-]{1,64}$/;

// Sizes are of a file's own bytes, which are three quarters of its base64.
const ANTHROPIC: Dialect = {
  wire: 'anthropic',
  callId: CLAUDE_ID,
  files: { types: IMAGES_AND_PDF, inResults: true, imageBytes: 3.9 * MB, images: 100, totalBytes: 21 * MB },
};
const BEDROCK: Dialect = {
  wire: 'bedrock',
  callId: /^[\w.:-]{1,64}$/,
  files: {
    types: /^(image\/(png|jpeg|gif|webp)|application\/(pdf|msword|vnd\.ms-excel|vnd\..+\.(document|sheet)))$/,
    imageBytes: 3.75 * MB,
    documentBytes: 4.5 * MB,
    images: 20,
    documents: 5,
    totalBytes: 14 * MB,
  },
};
const GOOGLE: Dialect = {
  wire: 'google',
  callId: ANY_ID,
  files: { types: /^(image\/(png|jpeg|webp|heic|heif)|application\/pdf|(audio|video)\/.+)$/, totalBytes: 14 * MB },
};
const RESPONSES: Dialect = {
  wire: 'responses',
  callId: /^[!-~]{1,64}$/,
  files: { types: IMAGES_AND_PDF, inResults: true, imageBytes: 20 * MB, totalBytes: 32 * MB },
};
/** The packages for chat completions would send a file in a result as base64 text. */
const OPENAI_CHAT: Dialect = {
  wire: 'chat',
  callId: /^[!-~]{1,40}$/,
  files: { types: IMAGES_AND_PDF, imageBytes: 20 * MB, totalBytes: 32 * MB },
};
const MISTRAL: Dialect = {
  wire: 'chat',
  callId: /^[a-z\d]{9}$/i,
  repliesToResults: true,
  files: { types: IMAGES_AND_PDF, imageBytes: 10 * MB, images: 8, totalBytes: 32 * MB },
};
const OPENROUTER: Dialect = { wire: 'chat', callId: ANY_ID, files: { types: IMAGES_AND_PDF, totalBytes: 21 * MB } };
/** Some of these servers put a signature in a call's id, so its length is free. */
const COMPATIBLE: Dialect = {
  wire: 'chat',
  callId: ANY_ID,
  files: { types: /^image\/(png|jpeg|webp)$/, totalBytes: 32 * MB },
};
const UNKNOWN: Dialect = {
  wire: 'unknown',
  callId: ANY_ID,
  files: { types: /./, inResults: true, totalBytes: 32 * MB },
};

/** By the model's `provider`, whose end names the API even where the user has chosen its start. */
const BY_PROVIDER: [RegExp, Dialect][] = [
  [/\.responses$/, RESPONSES],
  [/^(openai|azure)\.chat$/, OPENAI_CHAT],
  [/^mistral\./, MISTRAL],
  [/^openrouter/, OPENROUTER],
  [/\.chat$/, COMPATIBLE],
  [/anthropic|\.messages$/, ANTHROPIC],
  [/bedrock/, BEDROCK],
  [/^google|\.generative-ai$/, GOOGLE],
];

/** What a model needs wherever it is served, by its id. */
const BY_MODEL: [RegExp, (dialect: Dialect) => Partial<Dialect>][] = [
  [
    /claude/i,
    ({ files }) => ({
      callId: CLAUDE_ID,
      bindsReasoning: true,
      files: { imageBytes: ANTHROPIC.files.imageBytes, ...files },
    }),
  ],
  [
    /(mis|mix|pix|vox|codes|devs|magis|minis)tral|gemma|llama-?2/i,
    () => ({ alternates: true, repliesToResults: true }),
  ],
  [/gemma-?[123]|llama-?3/i, ({ wire }) => (wire === 'chat' ? { callsSingly: true } : {})],
  [/kimi/i, ({ wire }) => (wire === 'chat' ? { namesCallIds: true } : {})],
];

/** A model, with what shaping needs to know of it. */
export interface Target {
  model: Model;
  name: string;
  /** The same for two model objects only if one can read what the other signed. */
  maker: string;
  dialect: Dialect;
}

export function modelNameOf(model: Model): string {
  return preview(model.modelId, 128);
}

/** The official packages keep their address in one of these, and another package may not. */
export function addressOf(model: Model): unknown {
  const { baseURL, baseUrl, url } = (model as { config?: Record<string, unknown> }).config ?? {};
  const address = baseURL ?? baseUrl ?? url;
  try {
    return typeof address === 'function' ? (address as (of: object) => unknown)({ modelId: '', path: '' }) : address;
  } catch {
    // A setting is missing, which the call itself will say.
    return undefined;
  }
}

const targets = new WeakMap<Model, Target>();

export function targetOf(model: Model): Target {
  const known = targets.get(model);
  if (known) return known;
  let dialect = BY_PROVIDER.find(([provider]) => provider.test(model.provider))?.[1] ?? UNKNOWN;
  for (const [id, changes] of BY_MODEL) if (id.test(model.modelId)) dialect = { ...dialect, ...changes(dialect) };
  // A digest, since an address can hold a key.
  const identity = JSON.stringify([model.provider, model.modelId, addressOf(model)]);
  const maker = createHash('sha256').update(identity).digest('base64url').slice(0, 8);
  const target = { model, name: modelNameOf(model), maker, dialect };
  targets.set(model, target);
  return target;
}
