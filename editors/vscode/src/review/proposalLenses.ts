/** A question's answers, above the first changed line of its proposal. */
import {
  CodeLens,
  type CodeLensProvider,
  EventEmitter,
  languages,
  Range,
  type TextDocument,
  window,
} from "vscode";
import { withoutIcons } from "../inert";
import { counted } from "../labels";
import { Owner } from "../lifetime";
import { throttle } from "../throttle";
import { PROPOSAL } from "./proposals";
import type { Questions } from "./questions";

const ASK_AGAIN_MS = 1000;
const CHOICE_COMMANDS = { allow: "allow", all: "allowAll", always: "always", deny: "deny" };
export const CHOICE_ICONS = { allow: "check", all: "check-all", always: "pass", deny: "close" };

export class ProposalLenses extends Owner implements CodeLensProvider {
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onDidChangeCodeLenses = this.changes.event;

  constructor(private readonly questions: Questions) {
    super();
    this.own(questions.onChange(() => this.changes.fire()));
    // An editor that loses the focus just after it has opened drops its request for lenses.
    this.own(window.onDidChangeVisibleTextEditors(throttle(() => this.changes.fire(), ASK_AGAIN_MS)));
    this.own(languages.registerCodeLensProvider({ scheme: PROPOSAL }, this));
  }

  provideCodeLenses(document: TextDocument): CodeLens[] {
    const { uri } = document;
    const question = this.questions.shownAs(uri);
    if (!question || uri.fragment !== "after") return [];
    const file = question.files.find(({ path }) => path === uri.fsPath);
    const line = Math.min(file ? firstDifference(file.before, file.after) : 0, document.lineCount - 1);
    const lens = (icon: string, label: string, command: string) =>
      new CodeLens(new Range(line, 0, line, 0), {
        title: `$(${icon})\u00a0${withoutIcons(label)}`,
        tooltip: label,
        command: `lsp-agent.${command}`,
        arguments: [uri],
      });
    // The row appears late, in the place of the changed line. A click meant for that line must not add a rule.
    const answers = question.buttons
      .filter(({ choice }) => choice !== "always" || question.kind === "plan")
      .map(({ choice, label }) => lens(CHOICE_ICONS[choice], label, CHOICE_COMMANDS[choice]));
    const { length } = question.upcoming;
    const later = length ? [lens("eye", counted(length, "later edit"), "showUpcoming")] : [];
    return [...answers, ...later];
  }
}

function firstDifference(before: string | null, after: string | null): number {
  const [old, proposed] = [(before ?? "").split("\n"), (after ?? "").split("\n")];
  const line = proposed.findIndex((text, index) => text !== old[index]);
  return line < 0 ? proposed.length : line;
}
