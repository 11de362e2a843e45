/** One call of a tool: its row, what it did, and on request its steps and what the model was told. */
import type { CallState, ToolCallEvent, ToolResultEvent } from "../../src/generated";
import { h, icon, present, withCode } from "../dom";
import { withCounts } from "./diff";
import { editDiff, namedEdit } from "./edits";
import type { FileLinks } from "./fileLinks";

const SHOWN_CHARS = 20_000;
const LIVE_LINES = 5;
const LIVE_CHARS = 1000;

export type RowState = CallState | "running" | "waiting";

const STATES: Record<RowState, [glyph: string, label: string]> = {
  running: ["loading~spin", "running"],
  waiting: ["bell-dot", "waiting for you"],
  done: ["check", "done"],
  failed: ["error", "failed"],
  denied: ["circle-slash", "denied"],
  held: ["debug-pause", "held"],
  cancelled: ["debug-stop", "stopped"],
};

export function stateMark(state: RowState): HTMLElement {
  const [glyph, ariaLabel] = STATES[state];
  return h(`span.mark.${state}`, { role: "img", ariaLabel }, icon(glyph));
}

export class ToolCall {
  readonly element: HTMLElement;
  /** A subagent's replies and calls. */
  readonly steps = h("div.steps");
  state: RowState = "running";
  /** Told when `state` changes. */
  onChange?: () => void;
  private mark = stateMark("running");
  private readonly title = h("span.title");
  private readonly outcome = h("span.outcome");
  private readonly toggle = h("button.quiet.toggle", { ariaExpanded: "false" }, icon("chevron-right"));
  private readonly answers = h("div.answers");
  private readonly work = h("div.work");
  private readonly caption = h("div.muted.small", {}, "Output so far");
  private readonly output = h("pre.output", { tabIndex: 0 });
  private readonly more = h("div.more", { hidden: true }, this.steps, this.caption, this.output);
  private text = "";

  constructor(
    readonly call: ToolCallEvent,
    private readonly links: FileLinks,
  ) {
    const words = h("span.words", {}, this.title, " ", this.outcome);
    const row = h("div.row", { onclick: () => this.flip() }, this.mark, words, this.toggle);
    this.toggle.ariaLabel = `Details of ${call.title}`;
    this.toggle.title = "Details";
    this.element = h("div.tool", {}, row, this.answers, this.work, this.more);
    Object.assign(this.element.dataset, { kind: call.kind, state: this.state });
    this.drawTitle();
  }

  /** Shows, without unfolding, what a subagent last did. */
  progress(line: string): void {
    this.work.replaceChildren(h("div.preview", {}, line));
  }

  append(text: string): void {
    this.text = (this.text + text).slice(-SHOWN_CHARS);
    const last = this.text.trimEnd().slice(-LIVE_CHARS).split("\n").slice(-LIVE_LINES).join("\n");
    this.work.replaceChildren(...present([this.preview(last)]));
    this.drawMore();
    if (!this.more.hidden) this.output.scrollTop = this.output.scrollHeight;
  }

  wait(): void {
    this.show("waiting");
  }

  /** Keeps the user's answer in the row. `asked` is what they were shown. */
  answered(line: HTMLElement, asked: HTMLElement | undefined): void {
    this.answers.append(line);
    if (asked) this.caption.before(asked);
    if (this.state === "waiting") this.show("running");
  }

  finish({ state, text, summary, preview, edits }: ToolResultEvent): void {
    const cut = text.length - SHOWN_CHARS;
    this.text =
      cut > 0
        ? `${text.slice(0, SHOWN_CHARS)}\n[${cut} more characters: open it from the context view]`
        : text;
    // A subagent's result is its last reply, which is already among its steps.
    if (state === "done" && this.steps.lastElementChild?.matches(".reply")) this.text = "";
    this.caption.textContent = "What the model was told";
    const answerSaysIt =
      ["denied", "cancelled"].includes(state) && this.answers.lastElementChild?.matches(".no");
    this.outcome.replaceChildren(...withCounts(answerSaysIt ? "" : summary));
    const [first] = edits;
    const own = edits.length === 1 && first?.path === this.call.path;
    if (own) this.drawTitle(first.status === "deleted" ? null : first.line);
    const diffs = edits.map((edit) => (own ? editDiff : namedEdit)(edit, this.links));
    this.work.replaceChildren(...present([...diffs, this.preview(preview)]));
    this.show(state);
    this.drawMore();
  }

  private preview(text: string): HTMLElement | undefined {
    if (!text) return undefined;
    return this.call.kind === "command"
      ? h("pre.preview", {}, text)
      : h("div.preview", {}, ...withCode(text));
  }

  /** A title is a verb and its object. The object links to the file, unless `line` is null. */
  private drawTitle(line?: number | null): void {
    const { title, path } = this.call;
    const [, verb = title, object = ""] = /^(\S+) ([^]*)$/.exec(title) ?? [];
    const linked = path && object && line !== null ? this.links.to(path, object, line) : object;
    this.title.replaceChildren(h("b", {}, verb), ...(object ? [" ", linked] : []));
  }

  private show(state: RowState): void {
    const mark = stateMark(state);
    this.mark.replaceWith(mark);
    this.mark = mark;
    this.element.dataset.state = this.state = state;
    this.onChange?.();
  }

  private flip(): void {
    // Dragging over a title to copy it ends in a click too.
    if (document.activeElement !== this.toggle && getSelection()?.isCollapsed === false) return;
    this.more.hidden = !this.more.hidden;
    this.toggle.ariaExpanded = String(!this.more.hidden);
    this.element.classList.toggle("open", !this.more.hidden);
    this.drawMore();
  }

  private drawMore(): void {
    if (this.more.hidden) return;
    this.output.textContent = this.text;
    this.output.hidden = this.caption.hidden = !this.text;
  }
}
