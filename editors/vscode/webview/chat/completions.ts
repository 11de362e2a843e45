/** The list of `@files` and `/commands` above the prompt box. The server says what completes. */
import type { Completion } from "../../src/generated";
import { h } from "../dom";
import { post } from "./host";

/** Enough of the prompt for the server to see the word at the cursor. */
const SENT_CHARS = 1000;

export class Completions {
  readonly element = h("ul.completions", {
    id: "completions",
    role: "listbox",
    ariaLabel: "Completions",
    hidden: true,
  });
  private completion: Completion = { word: "", items: [] };
  /** The text before the cursor that `completion` was made for. */
  private before = "";
  private index = 0;

  constructor(private readonly input: HTMLTextAreaElement) {
    input.ariaAutoComplete = "list";
    input.setAttribute("aria-controls", this.element.id);
    input.addEventListener("input", () => this.ask());
    input.addEventListener("blur", () => this.hide());
  }

  show(text: string, completion: Completion): void {
    if (text !== this.beforeCursor() || document.activeElement !== this.input) return;
    this.completion = completion;
    this.before = text;
    if (!completion.items.length) {
      this.hide();
      return;
    }
    this.element.hidden = false;
    this.element.replaceChildren(
      ...completion.items.map(({ text, detail }, index) => {
        const onmousedown = (event: MouseEvent) => {
          event.preventDefault();
          this.accept(index);
        };
        return h(
          "li",
          { id: `completion-${index}`, role: "option", onmousedown },
          h("span", {}, text),
          h("span.muted", {}, detail),
        );
      }),
    );
    this.select(
      Math.max(
        0,
        completion.items.findIndex((item) => item.text.trim() === completion.word),
      ),
    );
  }

  hide(): void {
    this.element.hidden = true;
    this.input.removeAttribute("aria-activedescendant");
  }

  /** True if the list used the key. */
  handle({ key, shiftKey }: KeyboardEvent): boolean {
    if (this.element.hidden || shiftKey || this.before !== this.beforeCursor()) return false;
    const { word, items } = this.completion;
    const complete = items[this.index]?.text.trim() === word;
    if (key === "ArrowDown") this.select((this.index + 1) % items.length);
    else if (key === "ArrowUp") this.select((this.index + items.length - 1) % items.length);
    else if (key === "Tab" || (key === "Enter" && !complete)) this.accept(this.index);
    else if (key === "Escape") this.hide();
    else return false;
    return true;
  }

  private beforeCursor(): string {
    return this.input.value.slice(0, this.input.selectionStart).slice(-SENT_CHARS);
  }

  private ask(): void {
    post({ type: "complete", text: this.beforeCursor() });
  }

  private select(index: number): void {
    this.index = index;
    [...this.element.children].forEach((option, at) => {
      option.ariaSelected = String(at === index);
      if (at !== index) return;
      option.scrollIntoView({ block: "nearest" });
      this.input.setAttribute("aria-activedescendant", option.id);
    });
  }

  private accept(index: number): void {
    const text = this.completion.items[index]?.text.trimEnd() ?? "";
    const start = this.input.selectionStart - this.completion.word.length;
    this.hide();
    this.input.setRangeText(text.endsWith("/") ? text : `${text} `, start, this.input.selectionStart, "end");
    this.input.dispatchEvent(new Event("input"));
  }
}
