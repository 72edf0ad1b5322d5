// It stays enabled during a reply, since a message that is sent then steers the turn.
import { convertFileListToFileUIParts, type FileUIPart } from 'ai';
import { type SyntheticEvent, useRef, useState } from 'react';
import { IconButton } from './icon.tsx';
import { TextBox } from './text-box.tsx';

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif'];
const MAX_IMAGE_MB = 5;

interface Props {
  isBusy: boolean;
  onSend: (text: string, files: FileUIPart[]) => void;
  onStop: () => void;
}

export function Composer({ isBusy, onSend, onStop }: Props) {
  const [text, setText] = useState('');
  const [image, setImage] = useState<FileUIPart>();
  const [problem, setProblem] = useState('');
  const picker = useRef<HTMLInputElement>(null);
  const isEmpty = !text.trim() && !image;

  async function attach(input: HTMLInputElement) {
    const file = input.files?.[0];
    if (!file) return;
    const fits = IMAGE_TYPES.includes(file.type) && file.size <= MAX_IMAGE_MB * 1e6;
    setProblem(fits ? '' : `Choose a PNG, JPEG, WebP or GIF of at most ${MAX_IMAGE_MB} MB.`);
    if (fits) setImage((await convertFileListToFileUIParts(input.files!))[0]);
    input.value = '';
  }
  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (isEmpty) return;
    onSend(text.trim(), image ? [image] : []);
    setText('');
    setImage(undefined);
    setProblem('');
  }

  return (
    <form className="composer" onSubmit={submit}>
      {problem && <p role="alert">{problem}</p>}
      {image && (
        <div className="attached">
          <img src={image.url} alt={image.filename} />
          <IconButton icon="cross" label="Remove the photo" onClick={() => setImage(undefined)} />
        </div>
      )}
      <div className="row">
        <input ref={picker} type="file" hidden accept={IMAGE_TYPES.join()} onChange={({ target }) => attach(target)} />
        <IconButton icon="image" label="Attach a photo" onClick={() => picker.current?.click()} />
        <TextBox
          id="composer"
          aria-label="Message"
          placeholder={isBusy ? 'Add something…' : 'Write a message…'}
          autoFocus={matchMedia('(pointer: fine)').matches}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onEscape={() => isBusy && onStop()}
        />
        {isBusy && <IconButton className="stop" icon="stop" label="Stop" onClick={onStop} />}
        <IconButton className="primary" type="submit" icon="send" label="Send" disabled={isEmpty} />
      </div>
    </form>
  );
}
