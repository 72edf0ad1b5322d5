// Plays the extractor without a provider. It copies headings and the first sentence; understanding takes a real model.
import { scriptedModel } from 'coppice/testing';
import type { Fields } from './extract.ts';

const HEADING = /^#+ +/;

const clip = (text: string): string => [...text].slice(0, 200).join('');
const tokensOf = (text: string): number => Math.ceil(text.length / 4);

function fieldsOf(document: string): Fields {
  const prose = document.replace(/^```[^]*?^```/gm, '');
  const [title = '', ...lines] = prose
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
  const body = lines.filter((line) => /^\p{L}/u.test(line)).join(' ');
  const headings = lines.filter((line) => HEADING.test(line));
  return {
    title: clip(title.replace(HEADING, '')),
    summary: clip(body.split(/(?<=[.!?]) /, 1).join('')),
    topics: headings.slice(0, 5).map((line) => clip(line.replace(HEADING, ''))),
    hasCode: prose !== document,
  };
}

export const standIn = scriptedModel(
  ({ prompt }) => {
    const text = JSON.stringify(fieldsOf(prompt));
    return { text, usage: { input: tokensOf(prompt), output: tokensOf(text) } };
  },
  { modelId: 'stand-in' },
);
