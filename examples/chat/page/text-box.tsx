import type { ComponentProps, KeyboardEvent } from 'react';

/** Enter submits its form, and Shift+Enter starts a line. */
export function TextBox({ onEscape, ...rest }: { onEscape: () => void } & ComponentProps<'textarea'>) {
  function onKeyDown(event: KeyboardEvent<HTMLTextAreaElement>) {
    if (event.nativeEvent.isComposing) return;
    if (event.key === 'Escape') onEscape();
    if (event.key !== 'Enter' || event.shiftKey) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  }
  return <textarea rows={1} onKeyDown={onKeyDown} {...rest} />;
}
