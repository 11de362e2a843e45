/** A question with options, and a box for an answer in the user's own words. */
import type { AnsweredEvent, QuestionEvent } from "../../src/generated";
import { button, h, icon } from "../dom";
import { post } from "./host";

export class OptionsCard {
  readonly element: HTMLElement;
  private readonly ticked = new Set<number>();
  private readonly words = h("input", {
    placeholder: "Or type your own answer",
    ariaLabel: "Your own answer: Enter sends it",
    oninput: () => this.update(),
    onkeydown: (event) => {
      if (event.key === "Enter" && !event.isComposing && !this.send.disabled) this.send.click();
    },
  });
  private readonly send = button("Answer", () => this.answer([...this.ticked]), "primary");

  constructor(private readonly question: QuestionEvent) {
    const { id, title, header, options } = question;
    const skip = () => post({ type: "answer", answer: { id, choice: "deny" } });
    this.element = h(
      "section.question",
      { role: "group", ariaLabel: `Question: ${title}` },
      h("header", {}, icon("question"), h("b", {}, title)),
      header && h("div.muted", {}, header),
      ...options.map(({ label, description }, index) => this.option(label, description, index)),
      this.words,
      h("div.buttons", {}, this.send, button("Skip", skip)),
    );
    this.update();
  }

  /** Folds the question to a line. */
  close({ choice, text }: AnsweredEvent): void {
    const { title, detail } = this.question;
    const outcome = text ? `Answered “${text}”` : choice === "cancelled" ? "Cancelled" : "Skipped";
    const label = h("span.label", {}, `${outcome}: ${title}`);
    const summary = h("summary", {}, icon(text ? "pass" : "circle-slash"), label, icon("chevron-right"));
    const whole = h("div.detail", {}, h("pre", {}, [title, detail, text].filter(Boolean).join("\n\n")));
    this.element.replaceWith(h("details.fold.answered", {}, summary, whole));
  }

  private option(label: string, description: string, index: number): HTMLElement {
    const text = h("span", {}, label, description && h("span.muted", {}, description));
    if (!this.question.multiSelect)
      return h("button.secondary.option", { onclick: () => this.answer([index]) }, text);
    const onchange = () => {
      if (!this.ticked.delete(index)) this.ticked.add(index);
      this.update();
    };
    return h("label.option", {}, h("input", { type: "checkbox", onchange }), text);
  }

  private update(): void {
    this.send.disabled = !this.ticked.size && !this.words.value.trim();
  }

  private answer(picked: number[]): void {
    const feedback = this.words.value;
    post({ type: "answer", answer: { id: this.question.id, choice: "allow", picked, feedback } });
  }
}
