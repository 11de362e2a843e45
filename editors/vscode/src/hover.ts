/** Links to Explain, Fix and Ask in the hover of a selection or a diagnostic. The server's hover then has the answer. */
import * as vscode from "vscode";
import { about, type CodeActions, problemsAt } from "./codeActions";
import { askText } from "./dialogs";
import { toWire } from "./editor/activeFile";
import { Owner, within } from "./lifetime";
import type { Range } from "./protocol";
import { DOCUMENTS } from "./server/client";
import { setting } from "./settings";

const COMMAND = "lsp-agent.fromHover";
const FREE_FIX = "lsp-agent.applyFreeFix";
/** How long the hover waits for other extensions' fixes. */
const FIXES_MS = 1500;
const LINKS = { explain: "Explain", fix: "Fix", prompt: "Ask…" };

export class HoverLinks extends Owner implements vscode.HoverProvider {
  constructor(private readonly actions: CodeActions) {
    super();
    this.own(vscode.languages.registerHoverProvider(DOCUMENTS, this));
    this.own(vscode.commands.registerCommand(COMMAND, this.follow.bind(this)));
    this.own(vscode.commands.registerCommand(FREE_FIX, applyFreeFix));
  }

  async provideHover(
    document: vscode.TextDocument,
    position: vscode.Position,
  ): Promise<vscode.Hover | undefined> {
    if (!setting("hoverLinks")) return undefined;
    const selection = vscode.window.visibleTextEditors
      .filter((editor) => editor.document === document)
      .flatMap((editor) => editor.selections)
      .find((one) => !one.isEmpty && one.contains(position));
    const problem = problemsAt(document.uri, new vscode.Range(position, position))[0]?.range;
    const range = selection ?? problem;
    if (!range) return undefined;
    const address = document.uri.toString();
    const text = new vscode.MarkdownString();
    // VS Code's own Quick Fix link is at the very bottom, so the paid fix would be met first.
    const [free] = problem ? await within(FIXES_MS, freeFixes(document.uri, problem)).catch(() => []) : [];
    if (problem && free) {
      text.appendMarkdown("Quick fix: [").appendText(free.title.replace(/\s+/g, " "));
      text.appendMarkdown(`](${link(FREE_FIX, free.title, address, toWire(problem))} "Quick fix")\n\n`);
    }
    const links = Object.entries(LINKS).map(
      ([action, title]) => `[${title}](${link(COMMAND, action, address, toWire(range))} "Agent: ${title}")`,
    );
    text.appendMarkdown(`Agent: ${links.join(" · ")}`);
    text.isTrusted = { enabledCommands: [COMMAND, FREE_FIX] };
    return new vscode.Hover(text);
  }

  private async follow(action: keyof typeof LINKS, address: string, where: Range): Promise<void> {
    const uri = vscode.Uri.parse(address);
    const range = fromWire(where);
    const text = action === "prompt" ? await askText({ title: "Agent: Ask about this code" }) : undefined;
    if (action === "prompt" && !text?.trim()) return;
    // The answer's hover opens at the cursor. A selection made here would go with every later prompt.
    const editor = await vscode.window.showTextDocument(uri);
    if (!editor.selections.some((one) => one.isEqual(range)))
      editor.selection = new vscode.Selection(range.start, range.start);
    await vscode.commands.executeCommand("editor.action.hideHover");
    const argument = { ...about(uri, range), text, codeAction: true };
    await this.actions.run(action, argument, action === "fix" ? "chat" : "hover");
  }
}

function link(command: string, ...args: unknown[]): string {
  // A bracket in an argument would end the link.
  const query = encodeURIComponent(JSON.stringify(args)).replaceAll("(", "%28").replaceAll(")", "%29");
  return `command:${command}?${query}`;
}

function fromWire({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** The quick fixes that call no model, the preferred ones first. `resolve` is how many get their edits. */
async function freeFixes(uri: vscode.Uri, range: vscode.Range, resolve = 0): Promise<vscode.CodeAction[]> {
  const fixes = await vscode.commands.executeCommand<(vscode.CodeAction & { isAI?: boolean })[]>(
    "vscode.executeCodeActionProvider",
    uri,
    range,
    vscode.CodeActionKind.QuickFix.value,
    resolve,
  );
  return fixes
    .filter(({ command, disabled, isAI }) => !disabled && !isAI && command?.command !== "lspAgent.fix")
    .sort((a, b) => Number(b.isPreferred ?? false) - Number(a.isPreferred ?? false));
}

/** Looked up again, since the text may have changed while the hover was open. */
async function applyFreeFix(title: string, address: string, where: Range): Promise<void> {
  const fixes = await freeFixes(vscode.Uri.parse(address), fromWire(where), Number.MAX_SAFE_INTEGER);
  const fix = fixes.find((each) => each.title === title);
  if (!fix) return void vscode.window.showInformationMessage("That quick fix no longer applies.");
  if (fix.edit) await vscode.workspace.applyEdit(fix.edit);
  if (fix.command)
    await vscode.commands.executeCommand(
      fix.command.command,
      ...((fix.command.arguments ?? []) as unknown[]),
    );
}
