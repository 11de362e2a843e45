/** Decides whether the prompt box answers the open question, and says so above it. */
import type { QuestionEvent } from "../../src/generated";
import { h, icon } from "../dom";

/** A question that has been on screen for less than this has not been read. */
const READ_MS = 400;
const COMMAND = /^\s*(!|\/[\w:-]+(\s|$))/;

interface Card {
  question: QuestionEvent;
  element: HTMLElement;
}

export class Answering {
  private readonly label = h("span.words");
  private readonly flip = h("button.link", { onclick: () => this.change() });
  readonly element = h(
    "div.answering.small",
    { role: "status", hidden: true },
    icon("reply"),
    this.label,
    this.flip,
  );
  private card?: Card;
  private read = false;
  /** The text in the box was begun before the question showed, or the user chose to queue it. */
  private apart = false;
  private timer?: number;
  private readonly observer = new IntersectionObserver((entries) => {
    clearTimeout(this.timer);
    const entry = entries.findLast(({ target }) => target === this.card?.element);
    if (!entry?.isIntersecting) return;
    this.apart = this.input.value.trim() !== "";
    this.timer = setTimeout(() => {
      this.read = true;
      this.observer.disconnect();
      this.draw();
    }, READ_MS);
  });

  constructor(
    private readonly input: HTMLTextAreaElement,
    private readonly box: {
      write: (text: string) => void;
      hasAttachments: () => boolean;
      onChange: () => void;
    },
  ) {}

  /** The question that Enter would answer. */
  get question(): QuestionEvent | undefined {
    return this.possible && !this.apart ? this.card?.question : undefined;
  }

  watch(card: Card | undefined): void {
    if (card === this.card) return;
    clearTimeout(this.timer);
    this.observer.disconnect();
    this.card = card;
    this.read = false;
    if (card) this.observer.observe(card.element);
    this.draw();
  }

  /** What the box holds for this question, to go with a button's answer. */
  textFor(id: string): string {
    return this.question?.id === id ? this.input.value.trim() : "";
  }

  /** That text has been delivered. */
  consume(text: string): void {
    const held = this.input.value.trimStart();
    if (held.startsWith(text)) this.box.write(held.slice(text.length).trimStart());
  }

  /** Text that the user did not type just now, such as a restored draft, answers nothing. */
  setApart(): void {
    this.apart = true;
    this.draw();
  }

  draw(): void {
    if (!this.input.value.trim()) this.apart = false;
    const { question } = this;
    this.element.hidden = !this.possible;
    const label = question ? "Enter answers the question." : "Enter queues this message.";
    // Written again with each key, it would be spoken again.
    if (label !== this.label.textContent) this.label.textContent = label;
    this.flip.textContent = question ? "Queue instead" : "Answer with it";
    this.flip.hidden = !this.input.value.trim();
    this.box.onChange();
  }

  private get possible(): boolean {
    return this.read && !COMMAND.test(this.input.value) && !this.box.hasAttachments();
  }

  private change(): void {
    this.apart = !this.apart;
    this.draw();
    this.input.focus();
  }
}
