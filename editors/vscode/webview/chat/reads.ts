/** Folds a run of reads and searches, and the thinking between them, into one row. */
import { counted, figure } from "../../src/labels";
import { throttle } from "../../src/throttle";
import { h, icon } from "../dom";
import { type RowState, stateMark, type ToolCall } from "./toolCall";

const NOT_DONE = { failed: "failed", denied: "denied", cancelled: "stopped" };

export function isRead({ call }: ToolCall): boolean {
  return call.kind === "read" || call.kind === "search";
}

export class Reads {
  /** The first call's own row, until a second joins it. */
  element: HTMLElement;
  private readonly calls: ToolCall[];
  private readonly summary = h("summary");
  private readonly steps = h("div.steps");
  private readonly drawSoon = throttle(() => this.draw(), 0);

  constructor(first: ToolCall) {
    this.calls = [first];
    this.element = first.element;
  }

  /** False if anything but thinking, or news of the instructions that a read loaded, has come since the run's last call. */
  join(call: ToolCall): boolean {
    // Folded, the row would take its open question with it.
    if (this.calls.length === 1 && this.element.querySelector(".question")) return false;
    const thoughts = [];
    for (let next = this.element.nextElementSibling; next; next = next.nextElementSibling) {
      if (next.matches(".thinking")) thoughts.push(next);
      else if (!next.matches(".notice[data-topic=instructions]")) return false;
    }
    if (this.calls.length === 1) this.fold();
    this.steps.append(...thoughts, call.element);
    this.calls.push(call);
    call.onChange = this.drawSoon;
    this.drawSoon();
    return true;
  }

  private fold(): void {
    const first = this.element;
    // What the user has unfolded stays in view.
    const open = first.matches(".open");
    this.element = h("details.fold.reads", { open }, this.summary, this.steps);
    first.replaceWith(this.element);
    this.steps.append(first);
    for (const call of this.calls) call.onChange = this.drawSoon;
    this.draw();
  }

  private draw(): void {
    const inState = (wanted: string) => this.calls.filter(({ state }) => state === wanted).length;
    const reads = this.calls.filter(({ call }) => call.kind === "read");
    const files = new Set(reads.map(({ call }) => call.path ?? call.title)).size;
    const searches = this.calls.length - reads.length;
    const done = [
      files && `Read ${counted(files, "file")}`,
      searches && `${files ? "searched" : "Searched"} ${searches === 1 ? "once" : counted(searches, "time")}`,
    ];
    const others = Object.entries(NOT_DONE).map(
      ([state, word]) => inState(state) && `${figure(inState(state))} ${word}`,
    );
    const order: RowState[] = ["waiting", "running", "done", "failed", "denied", "held"];
    this.summary.replaceChildren(
      stateMark(order.find(inState) ?? "cancelled"),
      h(
        "span.words",
        {},
        done.filter(Boolean).join(", "),
        " ",
        h("span.outcome", {}, others.filter(Boolean).join(", ")),
      ),
      icon("chevron-right"),
    );
  }
}
