/** Subscriptions and waits that end cleanly. */
import type { Disposable, Event } from "vscode";

/** Something whose subscriptions end with it. */
export class Owner implements Disposable {
  private readonly owned: Disposable[] = [];

  protected own<T extends Disposable>(disposable: T): T {
    this.owned.push(disposable);
    return disposable;
  }

  dispose(): void {
    for (const disposable of this.owned.splice(0)) disposable.dispose();
  }
}

/** Waits for an event that passes the test. False if the time runs out first. */
export function waitFor<T>(
  event: Event<T>,
  test: (value: T) => boolean,
  timeoutMs: number,
): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (happened: boolean) => {
      clearTimeout(timer);
      subscription.dispose();
      resolve(happened);
    };
    const timer = setTimeout(finish, timeoutMs, false);
    const subscription = event((value) => {
      if (test(value)) finish(true);
    });
  });
}

export async function within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(reject, timeoutMs, new Error(`No answer in ${timeoutMs / 1000} seconds.`));
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
