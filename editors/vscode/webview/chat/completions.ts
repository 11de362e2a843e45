/** The list of `@files` and `/commands` above the prompt box. The server says what completes. */
import type { Completion } from "../../src/generated";
import { h } from "../dom";
import { post } from "./host";

/** Enough of the prompt for the server to see the word at the cursor. */
const SENT_CHARS = 1000;
const ISSUE_NUMBER = /^#\d+\W*$/;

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
  /** The item that Enter takes, if any. Tab takes the first where there is none. */
  private index?: number;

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
    if (!completion.items.length || ISSUE_NUMBER.test(completion.word)) {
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
      h("li.hint.muted.small", { role: "presentation" }, "Tab completes"),
    );
    this.select(meant(completion));
  }

  hide(): void {
    this.element.hidden = true;
    this.input.removeAttribute("aria-activedescendant");
  }

  /** True if the list used the key. */
  handle({ key, shiftKey }: KeyboardEvent): boolean {
    if (this.element.hidden || shiftKey || this.before !== this.beforeCursor()) return false;
    const { word, items } = this.completion;
    const { index } = this;
    if (key === "ArrowDown") this.select(((index ?? -1) + 1) % items.length);
    else if (key === "ArrowUp") this.select(((index ?? 0) + items.length - 1) % items.length);
    else if (key === "Tab") this.accept(index ?? 0);
    else if (key === "Enter" && index !== undefined && items[index]?.text.trim() !== word) this.accept(index);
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

  private select(index: number | undefined): void {
    this.index = index;
    this.input.removeAttribute("aria-activedescendant");
    this.element.querySelectorAll("[role=option]").forEach((option, at) => {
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

/**
 * The item that the word is plainly the start of: a command, or a path with a folder in it.
 * Anything else, such as `@Override` or `#fff`, may be prose that only happens to match a file.
 */
function meant({ word, items }: Completion): number | undefined {
  const whole = items.findIndex(({ text }) => text.trim() === word);
  if (whole >= 0) return whole;
  const begun = /^(\/|@.*\/)./.test(word) ? items.findIndex(({ text }) => text.startsWith(word)) : -1;
  return begun < 0 ? undefined : begun;
}
