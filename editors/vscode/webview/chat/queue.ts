/** The messages that wait for the agent's next step. Each can be edited or withdrawn. */
import type { PromptEvent } from "../../src/generated";
import { button, h, iconButton } from "../dom";
import { post } from "./host";

export class Queue {
  readonly element = h("div.queue");
  private readonly messages = new Map<string, QueuedMessage>();

  /** `rescue` gets the text of an unfinished edit whose message leaves the chat. */
  constructor(private readonly rescue: (text: string) => void) {}

  show(event: PromptEvent): void {
    const message = this.messages.get(event.id) ?? new QueuedMessage(event.id);
    message.setText(event.text);
    if (!this.messages.has(event.id)) this.element.append(message.element);
    this.messages.set(event.id, message);
  }

  remove(id: string): void {
    const message = this.messages.get(id);
    if (message?.edited) this.rescue(message.edited);
    message?.element.remove();
    this.messages.delete(id);
  }

  clear(): void {
    for (const id of this.messages.keys()) this.remove(id);
  }
}

class QueuedMessage {
  readonly element: HTMLElement;
  private readonly text = h("div.plain");
  private readonly input = h("textarea", { ariaLabel: "Queued message" });
  private readonly edit = iconButton("edit", "Edit", () => this.setEditing(true));
  private readonly form = h(
    "div.editing",
    { hidden: true },
    this.input,
    h(
      "div.buttons",
      {},
      button("Save", () => this.save(), "primary"),
      button("Cancel", () => this.setEditing(false)),
    ),
  );

  constructor(private readonly id: string) {
    const sendNow = iconButton("send", "Send now", () => post({ type: "sendQueued" }));
    sendNow.classList.add("when-idle");
    this.edit.classList.add("edit");
    const withdraw = iconButton("close", "Withdraw", () => post({ type: "withdraw", id }));
    const header = h("header.muted.small", {}, h("span.label", {}, "Queued"), sendNow, this.edit, withdraw);
    this.element = h("article.prompt.queued", { ariaLabel: "You" }, header, this.text, this.form);
    this.input.onkeydown = (event) => {
      if (event.isComposing) return;
      if (event.key === "Enter" && !event.shiftKey) this.save();
      else if (event.key === "Escape") this.setEditing(false);
      else return;
      event.preventDefault();
      event.stopPropagation();
    };
  }

  /** What the user has typed and not yet saved. */
  get edited(): string | undefined {
    const text = this.input.value.trim();
    return this.form.hidden || text === this.text.textContent ? undefined : text;
  }

  setText(text: string): void {
    this.text.textContent = text;
  }

  private setEditing(editing: boolean): void {
    this.form.hidden = !editing;
    this.text.hidden = this.edit.hidden = editing;
    this.input.value = this.text.textContent;
    (editing ? this.input : this.edit).focus();
  }

  private save(): void {
    const text = this.edited;
    if (text) post({ type: "editQueued", id: this.id, text });
    this.setEditing(false);
  }
}
