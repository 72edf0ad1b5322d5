// The JSON bodies of store entries. They are a stored format: add fields, and never change one's meaning.
import type { AssistantModelMessage, ToolResultPart } from 'ai';
import type { Stretch } from '../workflows/protocol/events.ts';
import type { ModelOutcome, Question, ToolOutcome, Unsaved } from '../workflows/protocol/jobs.ts';
import type { Answer } from '../workflows/protocol/types.ts';
import type { Part } from './files.ts';

export type ToolOutput = ToolResultPart['output'];

/** The error of a reply that was filtered. It is how entries, 0.1.0's too, say so. */
export const FILTERED = "the provider's content filter stopped the reply";

/** Starts the result of a call whose request was declined. */
export const DECLINED = 'The request was declined';

export const TOOL_NAME = /^[A-Za-z0-9_-]{1,64}$/;
/** Stands in a stored call for a name that providers would refuse. */
export const INVALID_NAME = 'invalid_name';

/** Provider packages look names up in plain objects, where `constructor` finds something. */
export const isLegalName = (tool: string): boolean => TOOL_NAME.test(tool) && !(tool in Object.prototype);

/** The messages from one position in a transcript up to, and without, another. */
export interface Range {
  from: number;
  to: number;
}

/** Messages that no model accepted. Each leaves a note, or with `whole` they leave one. No request has them any more. */
export interface Withheld extends Range {
  whole?: true;
}

/** How the requests to one model depart from the usual, because it refused that. */
export interface Form {
  /** Text alone, with no reasoning, and calls and results told in words. */
  plain?: true;
  /** The messages whose files are only named. */
  withoutFiles?: Range;
  /** Results are shortened until the messages have no more characters than this. */
  maxChars?: number;
  /** If that is not enough, the oldest messages are left out. */
  dropsOldest?: true;
  /** Each prompt, reply, call and result is cut to this many characters. Only for the plain form. */
  partChars?: number;
  outputCap?: number;
}

export interface Learned {
  form: Form;
  /** When it was found to work. */
  at: number;
}

/** The model that made a reply, and the request that it had. */
export interface Source {
  model: string | undefined;
  /** Tells that model, at that provider and address, from any other. 0.1.0 did not note it. */
  maker?: string;
  /** A digest of the request, if the reply's reasoning is bound to it. */
  prefix?: string;
  /** The ids that the provider gave, where `reply` has others, by the call's place. */
  callIds?: Record<number, string>;
  /** The request was cut down, so its usage says too little about the transcript's size. */
  wasCut?: true;
}

/** A link of a transcript's chain: what came before a model call, and its reply or summary. */
export interface StepEntry {
  before: Unsaved[];
  /** When `before` was sent to the model or saved, and when the reply was stored. 0.1.0 noted neither. */
  askedAt?: number;
  repliedAt?: number;
  reply?: AssistantModelMessage;
  /** The reply was aborted, and this is the text that it had come to. */
  isPartial?: true;
  /** The part of which turn the reply belongs to. 0.1.0 did not note it. */
  stretch?: Stretch;
  /** Why a call cannot run as the model wrote it, by the call's place in the reply. */
  flaws?: Record<number, string>;
  /** Stands in for all but the last `keepSteps` replies before it. */
  summary?: { text: string; keepSteps: number };
  /** The turn that asked for that summary. */
  summaryIn?: number;
  source?: Source;
  learned?: Learned;
  withheld?: Withheld;
  /** The turn in which a summary had failed, so that it tries no other. */
  noSummaryIn?: number;
  /** What a retried activity returns, rather than paying again. */
  outcome?: ModelOutcome;
}

/** Text that is too long for history. */
export interface TextEntry {
  text: string;
  /** Set for a prompt that has parts. `text` is then theirs, joined. */
  parts?: Part[];
  /** What the page that sent the prompt calls it. */
  pageId?: string;
}

/** What a call that was cleared by its hooks will run with. */
export interface Plan {
  /** As the model or a hook wrote it. */
  input: unknown;
  /** The JSON of the validated input, which is what a person is shown. */
  shown: string;
  /** What has to be answered with `ok` before it runs. */
  questions: Question[];
  /** Whether the tool's own `needsApproval` wanted an approval. A plan of 0.1.0 does not say. */
  needsApproval?: boolean;
  /** The answer to the tool's own question, held until the hooks' questions are answered too. */
  answer?: Answer;
  /** `input` is an approver's, and not the model's. */
  isEdited?: true;
}

/** How one execution of a call ended. */
export interface CallEntry {
  outcome: ToolOutcome;
  output?: ToolOutput;
  /** For a call that goes on: what the next execution needs. */
  plan?: Plan;
  /** The question that `outcome` repeats, because the input in its answer could not run. */
  repeats?: { question: Question; byTool: boolean };
}

/** A reply of files alone says the lines that name them. */
export function textOfReply({ content }: AssistantModelMessage): string {
  if (typeof content === 'string') return content;
  const parts = content.filter((part) => part.type === 'text');
  const said = parts.map((part) => ('file' in part ? '' : part.text)).join('');
  const files = parts.flatMap((part) => ('file' in part ? part.text : []));
  return said.trim() || files.length === 0 ? said : files.join('\n');
}
