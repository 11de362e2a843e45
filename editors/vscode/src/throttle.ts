/** Returns a function that runs `action` once, `delayMs` after the first of a burst of calls. */
export function throttle(action: () => void, delayMs: number): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      action();
    }, delayMs);
  };
}
