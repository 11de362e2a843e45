/** Links to Explain, Fix and Ask in the hover of a selection or a diagnostic. The server's hover then has the answer. */
import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { ChatView } from "./chat/view";
import { about, problemsAt } from "./commands/code";
import { askText } from "./dialogs";
import { toWire } from "./editor/activeFile";
import { Owner } from "./lifetime";
import type { EventOf, Range } from "./protocol";
import { DOCUMENTS } from "./server/client";
import type { Server } from "./server/server";
import { setting } from "./settings";

const COMMAND = "lsp-agent.fromHover";
const LINKS = { explain: "Explain", fix: "Fix", prompt: "Ask…" };

export class HoverLinks extends Owner implements vscode.HoverProvider {
  private awaited?: { id: string; editor: vscode.TextEditor; range: vscode.Range };

  constructor(
    private readonly server: Server,
    private readonly chat: ChatView,
  ) {
    super();
    this.own(vscode.languages.registerHoverProvider(DOCUMENTS, this));
    this.own(vscode.commands.registerCommand(COMMAND, this.follow.bind(this)));
    this.own(
      server.onEvent((event) => {
        if (event.type === "turnEnd") void this.showAnswer(event);
      }),
    );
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
    const editor = await vscode.window.showTextDocument(uri, { selection: range });
    await vscode.commands.executeCommand("editor.action.hideHover");
    const id = randomUUID();
    if (action === "fix") void this.chat.reveal();
    else this.awaited = { id, editor, range };
    await this.server.run(action, { ...about(uri, range), text, id });
  }

  /** Opens the hover only if the user is still where they asked. Otherwise it is there when they come back. */
  private async showAnswer({ prompts, outcome }: EventOf<"turnEnd">): Promise<void> {
    if (!this.awaited || !prompts.includes(this.awaited.id)) return;
    const { editor, range } = this.awaited;
    this.awaited = undefined;
    if (outcome === "error") await this.chat.reveal();
    if (outcome !== "done" || vscode.window.activeTextEditor !== editor || !editor.selection.isEqual(range))
      return;
    await vscode.commands.executeCommand("editor.action.hideHover");
    await vscode.commands.executeCommand("editor.action.showHover", { focus: "noAutoFocus" });
  }
}
