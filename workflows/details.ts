// What the Temporal Web UI shows. It renders Markdown, so text from users, models and tools goes in code spans.
import type { Handle, Job } from './core/record.ts';
import { openRequests } from './core/requests.ts';
import type { HandleInput } from './protocol/messages.ts';
import { preview } from './protocol/text.ts';

const SHOWN = 5;

function code(text: string, maxBytes = 120): string {
  return `\`${preview(text, maxBytes).replaceAll('`', "'") || ' '}\``;
}

export function childSummary({ agent, task }: HandleInput): string {
  return code(task ? `${agent.name}: ${task.prompt.text}` : agent.name);
}

export function jobSummary(h: Handle, job: Job): string {
  if (job.name === 'model') return code(h.agent?.model ?? 'model');
  const call = job.name === 'tool' ? h.turn?.calls[job.owner] : undefined;
  return call ? code(`${call.name} ${call.preview}`) : job.name;
}

export function detailsOf(h: Handle): string {
  const requests = openRequests(h).slice(0, SHOWN);
  return [
    `**${h.state}** ${code(h.id)}`,
    ...requests.map(
      ({ request }) => `${code(request.prompt)}: signal answer with \`{"id":"${request.id}","ok":true}\``,
    ),
  ].join('\n\n');
}
