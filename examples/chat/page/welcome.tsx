import { Icon } from './icon.tsx';

const OPENERS = ['Where is my order 1042?', 'A cup from order 1017 arrived cracked', 'How should I brew my tea?'];

export function Welcome({ onAsk }: { onAsk: (text: string) => void }) {
  return (
    <section className="welcome">
      <span className="mark">
        <Icon name="leaf" />
      </span>
      <h2>How can we help?</h2>
      <p>Ask about an order, a refund or a better cup of tea.</p>
      {OPENERS.map((text) => (
        <button key={text} onClick={() => onAsk(text)}>
          {text}
        </button>
      ))}
    </section>
  );
}
