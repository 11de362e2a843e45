/** Links to Explain, Fix and Ask in the hover of a selection or a diagnostic. The server's hover then has the answer. */
import * as vscode from "vscode";
import { about, type CodeActions, problemsAt } from "./codeActions";
import { askText } from "./dialogs";
import { toWire } from "./editor/activeFile";
import { Owner } from "./lifetime";
import type { Range } from "./protocol";
import { DOCUMENTS } from "./server/client";
import { setting } from "./settings";

const COMMAND = "lsp-agent.fromHover";
const LINKS = { explain: "Explain", fix: "Fix", prompt: "Ask…" };

export class HoverLinks extends Owner implements vscode.HoverProvider {
  constructor(private readonly actions: CodeActions) {
    super();
    this.own(vscode.languages.registerHoverProvider(DOCUMENTS, this));
    this.own(vscode.commands.registerCommand(COMMAND, this.follow.bind(this)));
  }

  provideHover(document: vscode.TextDocument, position: vscode.Position): vscode.Hover | undefined {
    if (!setting("hoverLinks")) return undefined;
    const selection = vscode.window.visibleTextEditors
      .filter((editor) => editor.document === document)
      .flatMap((editor) => editor.selections)
      .find((one) => !one.isEmpty && one.contains(position));
    const range = selection ?? problemsAt(document.uri, new vscode.Range(position, position))[0]?.range;
    if (!range) return undefined;
    const links = Object.entries(LINKS).map(([action, title]) => {
      const args = encodeURIComponent(JSON.stringify([action, document.uri.toString(), toWire(range)]));
      return `[${title}](command:${COMMAND}?${args} "Agent: ${title}")`;
    });
    const text = new vscode.MarkdownString(`Agent: ${links.join(" · ")}`);
    text.isTrusted = { enabledCommands: [COMMAND] };
    return new vscode.Hover(text);
  }

  private async follow(action: keyof typeof LINKS, address: string, { start, end }: Range): Promise<void> {
    const uri = vscode.Uri.parse(address);
    const range = new vscode.Range(start.line, start.character, end.line, end.character);
    const text = action === "prompt" ? await askText({ title: "Agent: Ask about this code" }) : undefined;
    if (action === "prompt" && !text?.trim()) return;
    await vscode.window.showTextDocument(uri, { selection: range });
    await vscode.commands.executeCommand("editor.action.hideHover");
    const argument = { ...about(uri, range), text, codeAction: true };
    await this.actions.run(action, argument, action === "fix" ? "chat" : "hover");
  }
}
