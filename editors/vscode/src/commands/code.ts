/** Commands about the code at hand: Ask, and the code actions from the palette, a menu, a key or the lightbulb. */
import { window } from "vscode";
import type { ChatView } from "../chat/view";
import { about, type ActionArgument, type CodeActions } from "../codeActions";
import { askText } from "../dialogs";
import type { ActiveFile } from "../editor/activeFile";
import type { Server } from "../server/server";
import type { Commands } from "./table";

const ACTIONS = ["explain", "fix", "edit", "test", "document", "review"];

export function codeCommands(
  server: Server,
  active: ActiveFile,
  chat: ChatView,
  actions: CodeActions,
): Commands {
  const act = async (action: string, argument: ActionArgument) => {
    let text = argument.text;
    if (action === "edit" && !text) {
      text = await askText({ title: "Agent: Edit", prompt: "How should this code change?" });
      if (!text?.trim()) return;
    }
    await actions.run(action, { ...argument, text });
  };

  server.intercept = async (command, args: unknown[], next) => {
    const name = command.replace("lspAgent.", "");
    const argument: ActionArgument = args[0] ?? {};
    if (ACTIONS.includes(name) || argument.codeAction) return act(name, argument);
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
      const conversation = server.front;
      const text = await askText({
        title: subject ? `Agent: Ask about ${subject.label}` : "Agent: Ask",
        placeHolder: "A question, a task or a /command",
      });
      if (text?.trim())
        await Promise.all([
          server.run("prompt", { text, ...target, conversation, answers: false }),
          chat.reveal(),
        ]);
    },
  };
}
