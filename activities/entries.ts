// The JSON bodies of store entries. They are a stored format: add fields, and never change one's meaning.
import type { AssistantModelMessage, ToolResultPart } from 'ai';
import type { ModelOutcome, Question, ToolOutcome, Unsaved } from '../workflows/protocol/jobs.ts';
import type { Answer } from '../workflows/protocol/types.ts';

export type ToolOutput = ToolResultPart['output'];

/** A link of a transcript's chain: what came before a model call, and its reply or summary. */
export interface StepEntry {
  before: Unsaved[];
  reply?: AssistantModelMessage;
  /** Why a call cannot run as the model wrote it, by the call's place in the reply. */
  flaws?: Record<number, string>;
  /** Stands in for all but the last `keepSteps` replies before it. */
  summary?: { text: string; keepSteps: number };
  /** What a retried activity returns, rather than paying again. */
  outcome?: ModelOutcome;
}

/** Text that is too long for history. */
export interface TextEntry {
  text: string;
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
}

/** How one execution of a call ended. */
export interface CallEntry {
  outcome: ToolOutcome;
  output?: ToolOutput;
  /** For a call that goes on: what the next execution needs. */
  plan?: Plan;
}

export function textOfReply({ content }: AssistantModelMessage): string {
  return typeof content === 'string'
    ? content
    : content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}
