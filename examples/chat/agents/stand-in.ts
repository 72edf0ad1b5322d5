// Plays the three agents without a provider. It goes by keywords; understanding takes a real model.
import { randomUUID } from 'node:crypto';
import { wrapLanguageModel } from 'ai';
import { type ScriptedCall, scriptedModel } from 'coppice/testing';
import { orderOf, receiptIn } from './orders.ts';
import { wordByWord } from './word-by-word.ts';

interface Step {
  text: string;
  toolCalls?: { id: string; name: string; input: object }[];
}

const BREWING = `Happily. Warm the pot with a splash of hot water first, and pour that away.

Green tea likes water at about 75 °C, and two minutes. Oolong wants 90 °C and three minutes, and the same leaves will give you several more cups. Black tea takes water just off the boil, for four minutes.

Use a heaped teaspoon for each cup, and lift the leaves out when the time is up. If it tastes bitter, try cooler water before you try less tea.`;
const HELP = 'I am a stand-in with a short script. Ask me where your order is, for a refund, or how to brew tea.';

const call = (name: string, input: object) => ({ id: randomUUID(), name, input });
const tokensOf = (text: string): number => Math.ceil(text.length / 4);
const orderIn = (prompt: string): string | undefined => /\b\d{4}\b/.exec(prompt)?.[0];

function outcome(result: string): string {
  const receipt = receiptIn(result);
  return receipt ? `${receipt} It will reach your card in three days.` : 'All right, I have refunded nothing.';
}

function refund(order: string, [result]: string[]): Step {
  const paid = orderOf(order);
  if (!paid) return { text: `I cannot find order ${order}. Yours are 1042 and 1017.` };
  if (result === undefined) {
    const text = `I am sorry about the ${paid.item}. I can refund the order, if you confirm the amount.`;
    return { text, toolCalls: [call('refund', { order, usd: paid.usd })] };
  }
  return { text: outcome(result) };
}

function track(order: string, results: string[]): Step {
  if (results.length > 0) return { text: `Here is what I found. ${[...new Set(results)].join(' ')}` };
  const toolCalls = ['warehouse', 'courier'].map((agent) => call('task', { agent, prompt: `Check order ${order}.` }));
  return { text: 'Let me ask the warehouse and the courier.', toolCalls };
}

function support({ prompt, results, messages, notices }: ScriptedCall): Step {
  if (notices.length > 0)
    return { text: notices.map(({ id, text }) => (id.startsWith('refund') ? outcome(text) : text)).join(' ') };
  if (/refund|broke|crack|chip/i.test(prompt)) return refund(orderIn(prompt) ?? '1017', results);
  if (/where|order|parcel|deliver/i.test(prompt)) return track(orderIn(prompt) ?? '1042', results);
  if (/brew|\btea\b/i.test(prompt)) return { text: BREWING };
  const last = messages.at(-1);
  const hasFile = last?.role === 'user' && last.content.some(({ type }) => type === 'file');
  return { text: hasFile ? 'Thank you, your photo has arrived. It takes a real model to see what is in it.' : HELP };
}

function lookUp({ prompt, tools: [tool = ''], results: [result] }: ScriptedCall): Step {
  if (result !== undefined) return { text: result };
  return { text: 'Looking that up in our records now.', toolCalls: [call(tool, { order: orderIn(prompt) })] };
}

const script = scriptedModel(
  (asked) => {
    const step = asked.tools.includes('refund') ? support(asked) : lookUp(asked);
    const input = tokensOf(asked.system + asked.prompt) + 40 * asked.messages.length;
    return { ...step, usage: { input, output: tokensOf(JSON.stringify(step)) } };
  },
  { modelId: 'stand-in' },
);

export const standIn = wrapLanguageModel({ model: script, middleware: wordByWord });
