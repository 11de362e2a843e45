/** Commands about the code at hand: Ask, and the code actions from the palette, a menu, a key or the lightbulb. */
import { type Diagnostic, DiagnosticSeverity, languages, type Range, type Uri, window } from "vscode";
import type { ChatView } from "../chat/view";
import { type ActiveFile, toWire } from "../editor/activeFile";
import type { Server } from "../server/server";
import type { Commands } from "./table";
import { askText } from "../dialogs";

const ACTIONS = ["explain", "fix", "edit", "test", "document", "review"];

export function codeCommands(server: Server, active: ActiveFile, chat: ChatView): Commands {
  const act = async (action: string, argument: { text?: string | null }) => {
    let text = argument.text;
    if (action === "edit" && !text) {
      text = await askText({ title: "Agent: Edit", prompt: "How should this code change?" });
      if (!text?.trim()) return;
    }
    await Promise.all([server.run(action, { ...argument, text }), chat.reveal()]);
  };

  server.intercept = async (command, args: unknown[], next) => {
    const name = command.replace("lspAgent.", "");
    if (ACTIONS.includes(name)) return act(name, args[0] ?? {});
    void chat.reveal();
    return (await next(command, args)) as unknown;
  };

  const actHere = (action: string) => () => {
    if (!active.editor) return window.showInformationMessage("Open a file first.");
    const { document, selection } = active.editor;
    return act(action, about(document.uri, selection));
  };

  return {
    ...Object.fromEntries(ACTIONS.map((action) => [action, actHere(action)])),
    ask: async () => {
      const { target, subject } = active;
      const text = await askText({
        title: subject ? `Agent: Ask about ${subject.label}` : "Agent: Ask",
        placeHolder: "A question, a task or a /command",
      });
      if (text?.trim()) await Promise.all([server.run("prompt", { text, ...target }), chat.reveal()]);
    },
  };
}

export function problemsAt(uri: Uri, range: Range): Diagnostic[] {
  return languages
    .getDiagnostics(uri)
    .filter(
      (diagnostic) => diagnostic.severity !== DiagnosticSeverity.Hint && diagnostic.range.intersection(range),
    );
}

/** The argument of a code action for this range. */
export function about(uri: Uri, range: Range): object {
  const diagnostics = problemsAt(uri, range).map(({ range, message, severity, source }) => ({
    range: toWire(range),
    message,
    severity: severity + 1,
    source,
  }));
  return { uri: uri.toString(), range: toWire(range), diagnostics };
}
