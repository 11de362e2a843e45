/** A request for approval, with its diff, command or plan, and the ways to answer it. */
import type { Button, QuestionEvent } from "../../src/generated";
import { counted } from "../../src/labels";
import type { Answer } from "../../src/protocol";
import { button, h, icon, iconButton, inTrueOrder, withCode } from "../dom";
import { diffBlock } from "./diff";
import { namedEdit } from "./edits";
import type { FileLinks } from "./fileLinks";
import { post } from "./host";
import { codeBlock, Markdown } from "./markdown";

const DIFF_LINES = 400;

export class QuestionCard {
  readonly element: HTMLElement;
  readonly detail: HTMLElement;
  readonly words = h("input", {
    placeholder: "Feedback",
    title: "Goes with any answer. Enter denies, and sends it.",
    ariaLabel: "Feedback: goes with any answer. Enter denies, and sends it.",
  });

  constructor(
    readonly question: QuestionEvent,
    links: FileLinks,
    private readonly answer: (answer: Omit<Answer, "id">) => void,
  ) {
    const { id, title, header, reason, kind, rule, buttons, upcoming } = question;
    const show = () => post({ type: "showProposal", id });
    const editable = rule !== null && kind !== "plan" && buttons.some(({ choice }) => choice === "always");
    const form = editable ? this.ruleForm(rule) : undefined;
    this.words.hidden = kind === "trust" || kind === "save";
    // For an answer that is given elsewhere, as with the diff editor's buttons.
    this.words.oninput = () => post({ type: "feedback", id, text: this.words.value.trim() });
    this.words.onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && this.words.value.trim()) answer({ choice: "deny" });
    };
    // Its label is long, so it comes last, and the short answers share a line.
    const last = ({ choice }: Button) => Number(editable && choice === "always");
    const choices = buttons.toSorted((a, b) => last(a) - last(b));
    this.detail = detailOf(question, links);
    this.element = h(
      "section.question",
      { role: "group", ariaLabel: `Question: ${title}` },
      h(
        "header",
        {},
        icon("question"),
        h(
          "span.words",
          {},
          h("b", {}, kind === "command" ? "Run a command" : inTrueOrder(title)),
          " ",
          header && h("span.outcome", {}, header),
        ),
        kind === "edit" && iconButton("diff", "Open diff", show),
        kind === "plan" && iconButton("edit", "Edit plan", show),
      ),
      reason && h("div.muted", {}, ...withCode(inTrueOrder(reason))),
      this.detail,
      upcoming.length > 0 &&
        h(
          "div.upcoming",
          {},
          h("div.muted", {}, `Then ${counted(upcoming.length, "more edit")}:`),
          ...upcoming.map((edit) => namedEdit(edit, links)),
        ),
      // The buttons stand under the last of those, and the title may have scrolled away.
      upcoming.length > 0 &&
        h("div.muted.words", {}, `Allow and Deny are for the first: ${inTrueOrder(title)}`),
      h("div.buttons", {}, ...choices.map((each, index) => this.choice(each, index === 0, form))),
      form,
      this.words,
    );
  }

  private choice({ choice, label }: Button, first: boolean, form: HTMLElement | undefined): HTMLElement {
    const element = button(label, () => this.answer({ choice }), first ? "primary" : "secondary");
    element.dataset.choice = choice;
    if (choice !== "always" || !form) return element;
    const rule = form.querySelector("input");
    element.title = `Allow ${this.question.rule ?? ""} for the rest of this conversation`;
    const more = h(
      "button.secondary",
      {
        title: "Edit the rule, or save it to the project",
        ariaLabel: "Edit the rule",
        ariaExpanded: "false",
      },
      icon("chevron-down"),
    );
    const show = (open: boolean) => {
      form.hidden = !open;
      // Its label describes the rule as proposed, which the form may have changed.
      element.disabled = open;
      more.ariaExpanded = String(open);
      (open ? rule : more)?.focus();
    };
    more.onclick = () => show(more.ariaExpanded === "false");
    form.onkeydown = (event) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      show(false);
    };
    return h("span.split", {}, element, more);
  }

  private ruleForm(proposed: string): HTMLElement {
    const allow = (save: boolean) => {
      if (rule.value.trim()) this.answer({ choice: "always", rule: rule.value.trim(), save });
    };
    const rule = h("input.rule", {
      value: proposed,
      ariaLabel: "The rule to add",
      spellcheck: false,
      onkeydown: ({ key, isComposing }) => {
        if (key === "Enter" && !isComposing) allow(false);
      },
    });
    const saved = button("In this project", () => allow(true));
    saved.title = "Saved in .claude/settings.local.json";
    const buttons = h(
      "div.buttons",
      {},
      button("In this conversation", () => allow(false)),
      saved,
    );
    return h("div.always", { hidden: true }, h("span.muted", {}, "Always allow what matches"), rule, buttons);
  }
}

function detailOf({ kind, detail }: QuestionEvent, links: FileLinks): HTMLElement {
  if (kind === "edit")
    return Object.assign(diffBlock(detail, "Proposed change", 0, DIFF_LINES), { tabIndex: 0 });
  if (kind !== "plan")
    return h(
      "div.detail",
      { hidden: !detail },
      codeBlock(inTrueOrder(detail), kind === "command" ? "bash" : ""),
    );
  const plan = new Markdown(links);
  plan.text = detail;
  return plan.draw().element;
}
