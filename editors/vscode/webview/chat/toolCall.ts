/** One call of a tool, folded to a line. A subagent's steps go inside the call that began it. */
import { h, icon } from "../dom";

const SHOWN_CHARS = 20_000;
const STATES = {
  running: ["loading~spin", "running"],
  done: ["check", "done"],
  failed: ["error", "failed"],
} as const;

export class ToolCall {
  readonly element: HTMLDetailsElement;
  readonly steps = h("div.steps");
  private readonly mark = h("span.mark", { role: "img" });
  private readonly latest = h("span.latest.muted");
  private readonly output = h("pre", { tabIndex: 0, hidden: true });
  private text = "";

  constructor(name: string, title: string) {
    const named = title.startsWith(`${name} `) || title === name;
    const label = h(
      "span.label",
      { title },
      h("b", {}, name),
      " ",
      named ? title.slice(name.length + 1) : title,
    );
    const summary = h("summary", {}, this.mark, label, icon("chevron-right"), this.latest);
    this.element = h("details.fold.tool", { ontoggle: () => this.draw() }, summary, this.steps, this.output);
    this.show("running");
  }

  /** Shows, without unfolding, what a command last printed or a subagent last did. */
  progress(line: string): void {
    this.latest.textContent = line;
  }

  append(text: string): void {
    this.text = (this.text + text).slice(-SHOWN_CHARS);
    this.progress(this.text.trimEnd().slice(-200).split("\n").at(-1) ?? "");
    this.draw();
    if (this.element.open) this.output.scrollTop = this.output.scrollHeight;
  }

  finish(state: "done" | "failed", text: string): void {
    const cut = text.length - SHOWN_CHARS;
    this.text =
      cut > 0
        ? `${text.slice(0, SHOWN_CHARS)}\n[${cut} more characters: open it from the context view]`
        : text;
    this.progress(state === "failed" ? (text.trim().split("\n", 1)[0]?.slice(0, 200) ?? "") : "");
    // A subagent's result is its last reply, which is already among its steps.
    if (state === "done" && this.steps.lastElementChild?.matches(".reply")) this.text = "";
    this.show(state);
    this.draw();
  }

  private show(state: keyof typeof STATES): void {
    const [glyph, label] = STATES[state];
    this.element.dataset.state = state;
    this.mark.ariaLabel = label;
    this.mark.replaceChildren(icon(glyph));
  }

  private draw(): void {
    if (!this.element.open) return;
    this.output.textContent = this.text;
    this.output.hidden = !this.text;
  }
}
