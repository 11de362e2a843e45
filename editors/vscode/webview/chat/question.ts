/** A question to the user, with its diff, command or plan, and the ways to answer it. */
import type { AnsweredEvent, QuestionEvent } from "../../src/generated";
import type { Answer } from "../../src/protocol";
import { button, h, icon, iconButton, withCode } from "../dom";
import type { FileLinks } from "./fileLinks";
import { post } from "./host";
import { codeBlock, Markdown } from "./markdown";

const DIFF_LINES = 400;
const VERBS: Partial<Record<QuestionEvent["kind"], [string, string]>> = {
  plan: ["Approve", "Keep planning"],
  trust: ["Trust", "Not now"],
  save: ["Save", "Don't save"],
};
const OUTCOMES = { allow: "Allowed", always: "Always allowed", deny: "Denied", cancelled: "Cancelled" };

export class QuestionCard {
  readonly element: HTMLElement;
  private readonly detail: HTMLElement;

  constructor(
    private readonly question: QuestionEvent,
    links: FileLinks,
  ) {
    const { title, reason, kind, rule } = question;
    const [yes, no] = VERBS[kind] ?? ["Allow", "Deny"];
    const deny = () => this.answer({ choice: "deny", feedback: feedback.value.trim() });
    const feedback = h("input", {
      placeholder: "Or say what to do instead",
      ariaLabel: "Feedback: Enter denies, and sends it",
      hidden: kind === "trust" || kind === "save",
      onkeydown: (event) => {
        if (event.key === "Enter" && !event.isComposing && feedback.value.trim()) deny();
      },
    });
    const always = rule === null ? undefined : this.ruleForm(rule);
    const show = () => post({ type: "showProposal", id: question.id });
    this.detail = detailOf(question, links);
    this.element = h(
      "section.question",
      { role: "group", ariaLabel: `Question: ${title}` },
      h(
        "header",
        {},
        icon("question"),
        h("b", {}, kind === "command" ? "Run this command?" : title),
        kind === "edit" && iconButton("diff", "Open diff", show),
      ),
      reason && h("div.muted", {}, ...withCode(reason)),
      this.detail,
      h(
        "div.buttons",
        {},
        button(yes, () => this.answer({ choice: "allow" }), "primary"),
        always &&
          button("Always…", () => {
            always.hidden = !always.hidden;
            always.querySelector("input")?.focus();
          }),
        button(no, deny),
        kind === "plan" && button("Edit plan", show),
      ),
      always,
      feedback,
    );
  }

  /** Folds the question to a line. */
  close({ choice }: AnsweredEvent): void {
    const allowed = choice === "allow" || choice === "always";
    const label = h("span.label", {}, `${OUTCOMES[choice]}: ${this.question.title}`);
    const summary = h("summary", {}, icon(allowed ? "pass" : "circle-slash"), label, icon("chevron-right"));
    this.element.replaceWith(h("details.fold.answered", {}, summary, this.detail));
  }

  private ruleForm(proposed: string): HTMLElement {
    const rule = h("input.rule", { value: proposed, ariaLabel: "The rule to add", spellcheck: false });
    const allow = (save: boolean) => () => this.answer({ choice: "always", rule: rule.value.trim(), save });
    const saved = button("In this project", allow(true));
    saved.title = "Saved in .claude/settings.local.json";
    const buttons = h("div.buttons", {}, button("In this conversation", allow(false)), saved);
    return h("div.always", { hidden: true }, h("span.muted", {}, "Always allow what matches"), rule, buttons);
  }

  private answer(answer: Omit<Answer, "id">): void {
    post({ type: "answer", answer: { id: this.question.id, ...answer } });
  }
}

function detailOf({ kind, detail }: QuestionEvent, links: FileLinks): HTMLElement {
  if (kind === "edit") return diffOf(detail);
  if (kind !== "plan")
    return h("div.detail", { hidden: !detail }, codeBlock(detail, kind === "command" ? "bash" : ""));
  const plan = new Markdown(links);
  plan.text = detail;
  return plan.draw().element;
}

function diffOf(diff: string): HTMLElement {
  const all = diff.trimEnd().split("\n");
  const oneFile = all[0]?.startsWith("--- ") && all.filter((line) => line.startsWith("+++ ")).length === 1;
  const lines = oneFile ? all.slice(2) : all;
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "muted" };
  const rows = lines
    .slice(0, DIFF_LINES)
    .map((line) => h(`div.${kinds[line.charAt(0)] ?? "same"}`, {}, line || " "));
  if (lines.length > DIFF_LINES)
    rows.push(h("div.muted", {}, `${lines.length - DIFF_LINES} more lines: open the diff`));
  return h("pre.diff", { tabIndex: 0, ariaLabel: "Proposed change" }, h("code", {}, ...rows));
}
