/** The prompt box, its keys, and the row of controls below it. */
import type { Status } from "../../src/generated";
import type { ChatAction, Draft } from "../../src/messages";
import { h, iconButton } from "../dom";
import { Answering } from "./answering";
import { Chips } from "./chips";
import { Completions } from "./completions";
import { History } from "./history";
import { keep, kept, post } from "./host";
import { keepThumbnails } from "./thumbnails";

const DOUBLE_PRESS_MS = 800;

function control(name: string, title: string, message: ChatAction) {
  return h(`button.quiet.${name}`, { title, hidden: true, onclick: () => post(message) });
}

export class PromptBox {
  readonly element: HTMLElement;
  readonly input = h("textarea", {
    rows: 1,
    value: kept().draft,
    ariaLabel: "Prompt",
    ariaDescription: "Enter sends. Shift+Tab changes the mode. Control+Up goes to the conversation.",
  });
  readonly chips = new Chips(
    () => this.input.focus(),
    () => this.answering.draw(),
  );
  readonly answering: Answering = new Answering(this.input, {
    write: (text) => this.write(text),
    hasAttachments: () => this.chips.hasAttachments,
    onChange: () => this.showPlaceholder(),
  });
  readonly completions = new Completions(this.input);
  readonly history = new History();
  private readonly mode = control("mode.repeats", "Change the mode (Shift+Tab)", { type: "cycleMode" });
  private readonly model = control("model", "Choose a model", { type: "pickModel" });
  private readonly meter = control("meter", "Show what fills the context", { type: "showContext" });
  private readonly stop = iconButton("debug-stop", "Stop (Esc)", () => post({ type: "cancel" }));
  private escapedAt = -Infinity;

  constructor(private readonly onSend: () => void) {
    const attach = iconButton("attach", "Attach…", () => post({ type: "pickAttachment" }));
    const send = iconButton("send", "Send (Enter)", () => this.send());
    const actions = h("div.actions", {}, this.meter, attach, this.stop, send);
    const controls = h("div.controls", {}, this.mode, this.model, actions);
    this.element = h(
      "div.box",
      {},
      this.completions.element,
      this.answering.element,
      this.chips.element,
      this.input,
      controls,
    );
    this.input.addEventListener("input", () => {
      keep({ draft: this.input.value });
      this.answering.draw();
    });
    this.input.onkeydown = (event) => {
      if (event.key !== "Escape") this.escapedAt = -Infinity;
      if (event.isComposing || !(this.completions.handle(event) || this.handle(event))) return;
      event.preventDefault();
      event.stopPropagation();
    };
    this.input.onpaste = ({ clipboardData }) => {
      // A spreadsheet or a document copies its text with a picture of it. The text is what was meant.
      if (clipboardData?.types.includes("text/rtf")) return;
      for (const file of clipboardData?.files ?? []) this.chips.attachImage(file);
    };
    this.showStatus(undefined);
  }

  showStatus(status: Status | undefined): void {
    const busy = status !== undefined && status.state !== "idle";
    if (!busy && document.activeElement === this.stop) this.input.focus();
    this.stop.hidden = !busy;
    this.showPlaceholder();
    for (const part of [this.mode, this.model, this.meter]) part.hidden = !status;
    if (!status) return;
    this.element.dataset.mode = status.mode;
    this.mode.textContent = status.modeLabel;
    this.model.textContent = status.model.replace(/^claude-/, "");
    if (status.effort) this.model.textContent += ` (${status.effort})`;
    this.meter.textContent = `${status.context.percent}%`;
    this.meter.dataset.level = status.context.level;
  }

  /** Empties the box, and returns what it held. */
  take(): Draft {
    const draft = { text: this.input.value, ...this.chips.take() };
    this.write("");
    this.history.rewind();
    return draft;
  }

  /** Puts a draft before whatever the box holds. */
  restore({ text, attachments }: Draft): void {
    this.write([text, this.input.value].filter(Boolean).join("\n"));
    for (const attachment of attachments) this.chips.attach(attachment);
    if (text) this.answering.setApart();
  }

  /** Stops the turn, or rewinds if it comes twice. */
  escape(time: number): void {
    const twice = time - this.escapedAt < DOUBLE_PRESS_MS;
    this.escapedAt = twice ? -Infinity : time;
    if (twice) post({ type: "rewind" });
    else if (!this.stop.hidden) post({ type: "cancel" });
  }

  private showPlaceholder(): void {
    const { question } = this.answering;
    const usual = this.stop.hidden ? "Ask, or type @ or /" : "Queue a message";
    const answer = question?.options.length ? "Your answer" : "Yes, or what to do instead";
    this.input.placeholder = question ? answer : usual;
  }

  private handle({ key, shiftKey, ctrlKey, metaKey, altKey, timeStamp }: KeyboardEvent): boolean {
    if (ctrlKey || metaKey || altKey) return false;
    if (key === "Enter" && !shiftKey) this.send();
    else if (key === "Tab" && shiftKey) post({ type: "cycleMode" });
    else if (key === "Escape") this.escape(timeStamp);
    else if ((key === "ArrowUp" || key === "ArrowDown") && !shiftKey)
      return this.recall(key === "ArrowUp" ? -1 : 1);
    else return false;
    return true;
  }

  private send(): void {
    const text = this.input.value.trim();
    if (!text && !this.chips.hasAttachments) return;
    const answers = this.answering.question?.id;
    const draft = { ...this.take(), text, answers, id: crypto.randomUUID() };
    keepThumbnails(draft.id, draft.attachments);
    post({ type: "send", draft });
    this.history.add(text);
    this.onSend();
  }

  /** Up recalls from the start of the text, or from anywhere in a single line; Down likewise from the end. */
  private recall(direction: 1 | -1): boolean {
    const { value, selectionStart, clientHeight } = this.input;
    const oneLine = clientHeight < 2 * parseFloat(getComputedStyle(this.input).lineHeight);
    if (!oneLine && selectionStart !== (direction < 0 ? 0 : value.length)) return false;
    const text = this.history.step(direction, value);
    if (text !== undefined) this.write(text);
    return text !== undefined;
  }

  private write(text: string): void {
    this.input.value = text;
    this.completions.hide();
    keep({ draft: text });
    this.answering.draw();
  }
}
