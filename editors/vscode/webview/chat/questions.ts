/** The open questions: puts each in the chat, sends its answer, and leaves that answer in its call's row. */
import type { AnsweredEvent, QuestionEvent } from "../../src/generated";
import type { Answer } from "../../src/protocol";
import { h, icon } from "../dom";
import type { Answering } from "./answering";
import type { FileLinks } from "./fileLinks";
import { keep, kept, post } from "./host";
import { OptionsCard } from "./options";
import { QuestionCard } from "./question";
import type { ToolCall } from "./toolCall";

interface Open {
  card: QuestionCard | OptionsCard;
  call?: ToolCall;
  /** What went with the answer, out of the card's own box and out of the prompt box. */
  sent?: { own: string; prompt: string };
}

export class Questions {
  private readonly open = new Map<string, Open>();

  /** `rescue` gets feedback that was typed for a question which closed without it. */
  constructor(
    private readonly answering: Answering,
    private readonly rescue: (text: string) => void,
  ) {
    if (kept().feedback) rescue(kept().feedback);
    this.keepFeedback();
  }

  /** Returns the question's card, for the end of the chat. */
  ask(question: QuestionEvent, call: ToolCall | undefined, links: FileLinks): HTMLElement {
    const answer = (choice: Omit<Answer, "id">) => this.answer(question.id, choice);
    const card = question.options.length
      ? new OptionsCard(question, answer)
      : new QuestionCard(question, links, answer);
    card.words.addEventListener("input", () => this.keepFeedback());
    this.open.get(question.id)?.card.element.remove();
    this.open.set(question.id, { card, call });
    call?.wait();
    card.element.classList.toggle("own", question.kind === call?.call.kind);
    this.watchOldest();
    return card.element;
  }

  close(event: AnsweredEvent): void {
    const open = this.open.get(event.id);
    if (!open) return;
    const { card, call } = open;
    const { kind, title, options } = card.question;
    const allowed = options.length ? Boolean(event.text) : ["allow", "always"].includes(event.choice);
    const glyph = icon(allowed ? "pass" : "circle-slash");
    const aboutCall = call && !options.length && (kind !== "tool" || title === call.call.title);
    const label = h("span.words", {}, aboutCall ? event.summary : `${title} — ${event.summary}`);
    if (call) {
      // An allowed edit's row shows what was written, and a command's title is the command.
      const repeats = (kind === "edit" && allowed) || call.call.title.endsWith(card.question.detail);
      call.answered(
        h(`div.answered.${allowed ? "yes" : "no"}`, {}, glyph, label),
        repeats ? undefined : card.detail,
      );
      card.element.remove();
    } else {
      const summary = h("summary", {}, glyph, label, icon("chevron-right"));
      card.element.replaceWith(h("details.fold.answered", {}, summary, card.detail));
    }
    // An answer from an editor or the palette takes the card's feedback with it, and its summary quotes that.
    const typed = card.words.value.trim();
    if (event.summary.endsWith(`: ${typed}`)) open.sent ??= { own: typed, prompt: "" };
    this.drop(event.id, event.choice !== "cancelled");
  }

  clear(): void {
    for (const [id, { card }] of this.open) {
      if (card.words.value) post({ type: "feedback", id, text: "" });
      this.drop(id, true);
    }
  }

  private answer(id: string, answer: Omit<Answer, "id">): void {
    const open = this.open.get(id);
    if (!open) return;
    const { words } = open.card;
    const wordless = words.hidden || answer.feedback === "";
    const sent = wordless
      ? { own: "", prompt: "" }
      : { own: words.value.trim(), prompt: this.answering.textFor(id) };
    open.sent = sent;
    const feedback = [sent.own, sent.prompt].filter(Boolean).join("\n");
    post({ type: "answer", answer: { id, ...answer, feedback } });
  }

  private drop(id: string, delivered: boolean): void {
    const { card, sent } = this.open.get(id) ?? {};
    const typed = card?.words.value.trim();
    this.open.delete(id);
    if (delivered && sent?.prompt) this.answering.consume(sent.prompt);
    if (typed && !(delivered && typed === sent?.own)) this.rescue(typed);
    this.keepFeedback();
    this.watchOldest();
  }

  private keepFeedback(): void {
    const typed = [...this.open.values()].map(({ card }) => card.words.value.trim());
    keep({ feedback: typed.filter(Boolean).join("\n") });
  }

  private watchOldest(): void {
    const [oldest] = this.open.values();
    this.answering.watch(oldest?.card);
  }
}
