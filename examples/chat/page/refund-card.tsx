// A call of the refund tool, from the question to its outcome.
import type { DynamicToolUIPart, ToolUIPart } from 'ai';
import { type SyntheticEvent, useState } from 'react';
import { orderOf, receiptIn, Refund } from '../agents/orders.ts';
import { Icon } from './icon.tsx';
import type { SupportChat } from './use-support-chat.ts';

type Call = ToolUIPart | DynamicToolUIPart;

function Question({ id, asked, chat }: { id: string; asked: Refund; chat: SupportChat }) {
  const [amount, setAmount] = useState(asked.usd.toFixed(2));

  function approve(event: SyntheticEvent) {
    event.preventDefault();
    const input = { ...asked, usd: Number(amount) };
    // The AI SDK's own answer has no room for a changed input.
    if (input.usd === asked.usd) void chat.addToolApprovalResponse({ id, approved: true });
    else void chat.sendMessage(undefined, { body: { answer: { id, ok: true, input } } });
  }

  return (
    <form onSubmit={approve}>
      <label>
        Amount in dollars
        <input
          type="number"
          required
          min={0.01}
          max={orderOf(asked.order)?.usd}
          step={0.01}
          value={amount}
          onChange={({ target }) => setAmount(target.value)}
        />
      </label>
      <div className="buttons">
        <button className="primary" disabled={chat.isBusy}>
          Approve
        </button>
        <button
          type="button"
          disabled={chat.isBusy}
          onClick={() => void chat.addToolApprovalResponse({ id, approved: false })}
        >
          Decline
        </button>
      </div>
    </form>
  );
}

function Outcome({ part }: { part: Call }) {
  const isOver = part.state.startsWith('output');
  const isDone = part.state === 'output-available';
  const words = isDone ? receiptIn(part.output) : part.state === 'output-denied' ? 'Declined' : 'Not refunded';
  return (
    <p className="outcome">
      {isOver ? <Icon name={isDone ? 'tick' : 'cross'} /> : <span className="spinner" />}
      {isOver ? words : 'One moment…'}
    </p>
  );
}

export function RefundCard({ part, chat }: { part: Call; chat: SupportChat }) {
  const { data: asked } = Refund.safeParse(part.input);
  // A message that is sent during the question moves the call to the background, and its card to the latest reply.
  const hasMoved = part.state === 'output-available' && !receiptIn(part.output);
  if (!asked || hasMoved) return null;
  return (
    <section className="card refund" aria-label="Refund" data-state={part.state}>
      <h3>Refund for order {asked.order}</h3>
      <small>
        For the {orderOf(asked.order)?.item}, which cost ${orderOf(asked.order)?.usd.toFixed(2)}
      </small>
      {part.state === 'approval-requested' ? (
        <Question id={part.approval.id} asked={asked} chat={chat} />
      ) : (
        <Outcome part={part} />
      )}
    </section>
  );
}
