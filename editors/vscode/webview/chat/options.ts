/** A question with options, and a box for an answer in the user's own words. */
import type { QuestionEvent } from "../../src/generated";
import type { Answer } from "../../src/protocol";
import { button, h, icon } from "../dom";

export class OptionsCard {
  readonly element: HTMLElement;
  readonly detail: HTMLElement;
  readonly words = h("input", {
    placeholder: "Or type your own answer",
    ariaLabel: "Your own answer: Enter sends it",
    oninput: () => this.update(),
    onkeydown: (event) => {
      if (event.key === "Enter" && !event.isComposing && !this.send.disabled) this.send.click();
    },
  });
  private readonly ticked = new Set<number>();
  private readonly send = button("Answer", () => this.pick([...this.ticked]), "primary");

  constructor(
    readonly question: QuestionEvent,
    private readonly answer: (answer: Omit<Answer, "id">) => void,
  ) {
    const { title, header, options, detail } = question;
    const skip = () => answer({ choice: "deny", feedback: "" });
    this.detail = h("div.detail", {}, h("pre", {}, [title, detail].filter(Boolean).join("\n\n")));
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

  private option(label: string, description: string, index: number): HTMLElement {
    const text = h("span", {}, h("b", {}, label), description && h("span.muted", {}, description));
    if (!this.question.multiSelect)
      return h("button.secondary.option", { onclick: () => this.pick([index]) }, text);
    const onchange = () => {
      if (!this.ticked.delete(index)) this.ticked.add(index);
      this.update();
    };
    return h("label.option", {}, h("input", { type: "checkbox", onchange }), text);
  }

  private update(): void {
    this.send.disabled = !this.ticked.size && !this.words.value.trim();
  }

  private pick(picked: number[]): void {
    this.answer({ choice: "allow", picked });
  }
}
