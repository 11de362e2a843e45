/** Sends a code action, and shows its result where the user is: in the chat, a proposal or a hover. */
import { randomUUID } from "node:crypto";
import {
  commands,
  type Diagnostic,
  DiagnosticSeverity,
  languages,
  type Range,
  type Selection,
  type TextEditor,
  Uri,
  window,
} from "vscode";
import type { ChatView } from "./chat/view";
import { type ActiveFile, toWire } from "./editor/activeFile";
import type { TurnEndEvent } from "./generated";
import { Owner } from "./lifetime";
import type { Questions } from "./review/questions";
import type { Server } from "./server/server";

export interface ActionArgument {
  uri?: string;
  text?: string | null;
  codeAction?: boolean;
}

export class CodeActions extends Owner {
  /** Where the user asked each question whose answer belongs in a hover, by the id of its prompt. */
  private readonly awaited = new Map<string, { editor: TextEditor; selection: Selection }>();

  constructor(
    private readonly server: Server,
    private readonly active: ActiveFile,
    private readonly questions: Questions,
    private readonly chat: ChatView,
  ) {
    super();
    this.own(server.onWillStart(() => this.awaited.clear()));
    this.own(
      server.onEvent((event) => {
        if (event.type === "turnEnd") void this.showAnswer(event);
      }),
    );
  }

  /** During a turn the server gives it a background conversation, and the chat is then left as it is. */
  async run(action: string, argument: ActionArgument, answerIn: "chat" | "hover" = "chat"): Promise<void> {
    const id = randomUUID();
    const { editor } = this.active;
    const place = editor && { editor, selection: editor.selection };
    this.active.refocus();
    const taken = await this.server.run(action, { ...argument, id });
    if (!taken) return;
    const { conversation } = taken;
    if (conversation && argument.uri) this.questions.expect(conversation, Uri.parse(argument.uri));
    if (place && (answerIn === "hover" || (conversation && action === "explain")))
      this.awaited.set(id, place);
    else if (!conversation) await this.chat.reveal();
  }

  /** Opens the hover only if the user is still where they asked. Otherwise it is there when they come back. */
  private async showAnswer({ conversation, prompts, outcome }: TurnEndEvent): Promise<void> {
    const place = prompts.map((id) => this.awaited.get(id)).findLast(Boolean);
    for (const id of prompts) this.awaited.delete(id);
    if (!place) return;
    const { editor, selection } = place;
    if (outcome === "error" && conversation === this.server.front) await this.chat.reveal();
    if (outcome !== "done" || window.activeTextEditor !== editor || !editor.selection.isEqual(selection))
      return;
    await commands.executeCommand("editor.action.hideHover");
    await commands.executeCommand("editor.action.showHover", { focus: "noAutoFocus" });
  }
}

export function problemsAt(uri: Uri, range: Range): Diagnostic[] {
  return languages
    .getDiagnostics(uri)
    .filter(
      (diagnostic) => diagnostic.severity !== DiagnosticSeverity.Hint && diagnostic.range.intersection(range),
    );
}

/** The argument of a code action for this range. */
export function about(uri: Uri, range: Range) {
  const diagnostics = problemsAt(uri, range).map(({ range, message, severity, source }) => ({
    range: toWire(range),
    message,
    severity: severity + 1,
    source,
  }));
  return { uri: uri.toString(), range: toWire(range), diagnostics };
}
