/** Gathers what the user attaches to a prompt from other parts of VS Code. */
import path from "node:path";
import { commands, DiagnosticSeverity, env, languages, type TextEditor, window, workspace } from "vscode";
import { linesOf } from "../editor/activeFile";
import { counted } from "../labels";
import type { Attachment } from "../protocol";

const MOST_PROBLEMS = 200;

export function selectionAttachment(editor: TextEditor | undefined): Attachment[] {
  if (!editor || editor.selection.isEmpty) return nothing("Select some text in an editor first.");
  const { document, selection } = editor;
  const label = `${path.basename(document.fileName)}:${linesOf(selection)}`;
  return [
    {
      label,
      text: document.getText(selection),
      uri: document.isUntitled ? undefined : document.uri.toString(),
    },
  ];
}

export async function terminalAttachment(): Promise<Attachment[]> {
  // The clipboard is the only way that VS Code offers to a terminal's selection.
  const saved = await env.clipboard.readText();
  await env.clipboard.writeText("");
  if (window.activeTerminal) await commands.executeCommand("workbench.action.terminal.copySelection");
  const text = await env.clipboard.readText();
  await env.clipboard.writeText(saved);
  if (!text.trim()) return nothing("Select some text in a terminal first.");
  return [{ label: `Terminal (${counted(text.trimEnd().split("\n").length, "line")})`, text }];
}

export function problemsAttachment(): Attachment[] {
  const problems = languages
    .getDiagnostics()
    .flatMap(([uri, diagnostics]) => diagnostics.map((diagnostic) => ({ uri, diagnostic })))
    .filter(({ diagnostic }) => diagnostic.severity !== DiagnosticSeverity.Hint)
    .sort((a, b) => a.diagnostic.severity - b.diagnostic.severity);
  if (!problems.length) return nothing("The Problems list is empty.");
  const lines = problems
    .slice(0, MOST_PROBLEMS)
    .map(({ uri, diagnostic: { range, severity, message, source } }) => {
      const place = `${workspace.asRelativePath(uri)}:${range.start.line + 1}:${range.start.character + 1}`;
      return `${place}: ${DiagnosticSeverity[severity].toLowerCase()}: ${message}${source ? ` (${source})` : ""}`;
    });
  if (problems.length > lines.length) lines.push(`[${problems.length - lines.length} more are left out]`);
  return [{ label: `Problems (${problems.length})`, text: lines.join("\n") }];
}

function nothing(reason: string): [] {
  void window.showInformationMessage(reason);
  return [];
}
