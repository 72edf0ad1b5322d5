// An approval that comes with another input than the one that was shown.
import { isDeepStrictEqual } from 'node:util';
import type { Plan, ToolOutput } from '../../transcripts/entries.ts';
import { partsOf, textOfOutput } from '../../transcripts/output-text.ts';
import type { Question } from '../../workflows/protocol/jobs.ts';
import { preview } from '../../workflows/protocol/text.ts';
import type { Answer } from '../../workflows/protocol/types.ts';
import { shownOf } from './approved-input.ts';
import { withText } from './outputs.ts';

/** A form sends its input back even if nobody changed it, and a schema's transforms must not apply to it twice. */
export function isEdit(answer: Answer | undefined, { shown }: Plan): answer is Answer {
  return answer?.input !== undefined && !isDeepStrictEqual(JSON.parse(shownOf(answer.input)), JSON.parse(shown));
}

/** The question once more, since the input in its answer cannot run. */
export function askedAgain(question: Question, why: string): Question {
  return { ...question, prompt: `The changed input was not taken. ${preview(why, 400)}\n\n${question.prompt}` };
}

/** The transcript keeps the call as the model wrote it, so its result has to say what became of it. */
export function withEditNote(output: ToolOutput, shown: string): ToolOutput {
  const note = `[The approver changed this call's input to ${shown}]`;
  if (output.type === 'content') return { ...output, value: [{ type: 'text', text: note }, ...partsOf(output)] };
  return withText(output, `${note}\n${textOfOutput(output)}`, []);
}
