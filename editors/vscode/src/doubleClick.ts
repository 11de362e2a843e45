/** An editor's buttons do not say which click they got, and the second of two may land on something new. */

const DOUBLE_CLICK_MS = 500;

/** Returns a command that runs `action`, but not for the second half of a double click. */
export function oncePerDoubleClick<Args extends unknown[]>(action: (...args: Args) => unknown) {
  let last = -Infinity;
  return (...args: Args) => {
    const before = last;
    last = performance.now();
    return last - before < DOUBLE_CLICK_MS ? undefined : action(...args);
  };
}
