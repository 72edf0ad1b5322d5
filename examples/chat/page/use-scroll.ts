import { useLayoutEffect, useRef } from 'react';

const NEAR_END_PX = 40;
const NEAR_START_PX = 200;

/** Follows the end of a list unless the reader has scrolled up, and keeps their place when items are put in front. */
export function useScroll(firstId: string | undefined, onNearStart: () => void) {
  const ref = useRef<HTMLDivElement>(null);
  const last = useRef({ firstId, top: 0, height: 0, isAtEnd: true });

  useLayoutEffect(() => {
    const [box, was] = [ref.current!, last.current];
    if (!was.isAtEnd && firstId !== was.firstId) box.scrollTop += box.scrollHeight - was.height;
    Object.assign(was, { firstId, height: box.scrollHeight });
  });

  useLayoutEffect(() => {
    const box = ref.current!;
    const observer = new ResizeObserver(() => last.current.isAtEnd && box.scrollTo(0, box.scrollHeight));
    for (const element of [box, ...box.children]) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  function onScroll() {
    const [{ scrollTop: top, scrollHeight: height, clientHeight }, was] = [ref.current!, last.current];
    const isAtEnd = height - top - clientHeight < NEAR_END_PX || (was.isAtEnd && top >= was.top);
    Object.assign(was, { top, height, isAtEnd });
    if (top < NEAR_START_PX) onNearStart();
  }

  return { ref, onScroll, followEnd: () => void (last.current.isAtEnd = true) };
}
