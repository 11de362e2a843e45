/** The prompts sent before, for the arrow keys. */
import { keep, kept } from "./host";

const MOST_PROMPTS = 100;

export class History {
  private prompts = kept().history;
  private index = this.prompts.length;
  /** What was being typed when the user began to look back. */
  private draft = "";

  add(text: string): void {
    if (text && text !== this.prompts.at(-1)) this.prompts = [...this.prompts, text].slice(-MOST_PROMPTS);
    this.rewind();
    keep({ history: this.prompts });
  }

  /** The next step back starts from the latest prompt. */
  rewind(): void {
    this.index = this.prompts.length;
  }

  /** The text to show one step away, or undefined at either end. */
  step(direction: 1 | -1, current: string): string | undefined {
    const index = this.index + direction;
    if (index < 0 || index > this.prompts.length) return undefined;
    if (this.index === this.prompts.length) this.draft = current;
    this.index = index;
    return this.prompts[index] ?? this.draft;
  }
}
